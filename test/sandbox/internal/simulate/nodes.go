// Package simulate stands in for a cluster's kubelets and storage.
//
// kwok plays the nodes. What becomes of a pod depends on its spec alone, so a
// scenario ends the same way every time, and a settled cluster writes nothing.
package simulate

import (
	"context"
	_ "embed" // for the pod stage
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	nodestages "sigs.k8s.io/kwok/kustomize/stage/node/fast"
	podstages "sigs.k8s.io/kwok/kustomize/stage/pod/fast"
	"sigs.k8s.io/kwok/pkg/apis/internalversion"
	"sigs.k8s.io/kwok/pkg/config"
	"sigs.k8s.io/kwok/pkg/kwok/controllers"
	kwoklog "sigs.k8s.io/kwok/pkg/log"
)

//go:embed pod-stage.yaml
var podStage string

const workers = 4

// NodeIP is the made-up address of every node.
const NodeIP = "192.0.2.1"

// StartNodes creates the nodes node-1, node-2, ... and plays the kubelet of
// every node until ctx ends. They send no heartbeats, so the cluster must run
// without the node lifecycle controller. They give kubeletPort as that of [Logs].
// Pods that match the label selector exceptPods, if there is one, are left alone.
func StartNodes(ctx context.Context, client kubernetes.Interface, count, kubeletPort int, kubeletVersion, exceptPods string, log io.Writer) error {
	stages := map[internalversion.StageResourceRef][]*internalversion.Stage{}
	for _, text := range []string{nodestages.DefaultNodeInit, podStage, podstages.DefaultPodDelete} {
		stage, err := config.UnmarshalWithType[*internalversion.Stage](text)
		if err != nil {
			return fmt.Errorf("parse a kwok stage: %w", err)
		}
		stages[stage.Spec.ResourceRef] = append(stages[stage.Spec.ResourceRef], stage)
	}
	for i := 1; i <= count; i++ {
		if _, err := client.CoreV1().Nodes().Create(ctx, node(i, kubeletVersion), metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("create a node: %w", err)
		}
	}
	kwok, err := controllers.NewController(controllers.Config{
		Clock:                     clock.RealClock{},
		TypedClient:               client,
		RESTClient:                client.Discovery().RESTClient(),
		ManageAllNodes:            true,
		CIDR:                      "10.244.0.1/16",
		NodeIP:                    NodeIP,
		NodePort:                  kubeletPort,
		LocalStages:               stages,
		FuncMap:                   map[string]any{"PodStatus": renderPodStatus},
		PodPlayStageParallelism:   workers,
		NodePlayStageParallelism:  workers,
		PodsOnNodeSyncParallelism: workers,

		DisregardStatusWithLabelSelector: exceptPods,
	})
	if err != nil {
		return fmt.Errorf("configure kwok: %w", err)
	}
	if err := kwok.Start(kwoklog.NewContext(ctx, kwoklog.NewLogger(log, kwoklog.LevelWarn))); err != nil {
		return fmt.Errorf("start kwok: %w", err)
	}
	return nil
}

func node(index int, kubeletVersion string) *corev1.Node {
	name := fmt.Sprintf("node-%d", index)
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("1k"), corev1.ResourceMemory: resource.MustParse("1Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"), corev1.ResourcePods: resource.MustParse("1M"),
	}
	return &corev1.Node{
		// Charts select and spread by these labels.
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname:     name,
			corev1.LabelOSStable:     "linux",
			corev1.LabelArchStable:   "amd64",
			corev1.LabelTopologyZone: fmt.Sprintf("zone-%d", index),
		}},
		Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: kubeletVersion}, Capacity: room, Allocatable: room},
	}
}

// renderPodStatus adapts podStatus to kwok's templates, which deal in untyped JSON.
func renderPodStatus(object any, hostIPs, podIPs []string) (corev1.PodStatus, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return corev1.PodStatus{}, err
	}
	var pod corev1.Pod
	if err := json.Unmarshal(data, &pod); err != nil {
		return corev1.PodStatus{}, err
	}
	status := podStatus(&pod, metav1.Now())
	if status.PodIP == "" && len(hostIPs) > 0 && len(podIPs) > 0 {
		status.HostIP, status.HostIPs = hostIPs[0], []corev1.HostIP{{IP: hostIPs[0]}}
		status.PodIP, status.PodIPs = podIPs[0], []corev1.PodIP{{IP: podIPs[0]}}
	}
	return status, nil
}
