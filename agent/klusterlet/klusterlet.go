// Package klusterlet reads what a cluster has of OCM's klusterlet, and writes nothing. The rules are in internal/klusterlet.
package klusterlet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/internal/klusterlet"
)

// operatorLock is the Lease with which the operator's pods elect a leader.
const operatorLock = klusterlet.OperatorName + "-lock"

// Read returns what runs now.
func Read(ctx context.Context, c client.Reader) (*klusterlet.Running, error) {
	var (
		running klusterlet.Running
		err     error
	)
	if running.Klusterlets, err = list(ctx, c, klusterlet.Kind); err != nil || len(running.Klusterlets) == 0 {
		return &running, err
	}
	operators, err := list(ctx, c, appsv1.SchemeGroupVersion.WithKind("Deployment"), client.MatchingLabels{"app": klusterlet.OperatorName})
	if err != nil {
		return nil, err
	}
	running.Operators = slices.DeleteFunc(operators, func(o unstructured.Unstructured) bool { return o.GetName() != klusterlet.OperatorName })

	works, err := list(ctx, c, schema.GroupVersion(workv1.GroupVersion).WithKind("AppliedManifestWork"))
	if err != nil {
		return nil, err
	}
	running.Works = make([]workv1.AppliedManifestWork, len(works))
	for i := range works {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(works[i].Object, &running.Works[i]); err != nil {
			return nil, fmt.Errorf("read the AppliedManifestWork %s: %w", works[i].GetName(), err)
		}
	}
	return &running, nil
}

// list returns nothing for a kind that the cluster does not serve.
func list(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) ([]unstructured.Unstructured, error) {
	var all unstructured.UnstructuredList
	all.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.List(ctx, &all, options...); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list each %s: %w", kind.Kind, err)
	}
	return all.Items, nil
}

// Leftover describes what remains of the previous version once its workloads are healthy, or returns "" if nothing does.
// A pod that is being deleted still talks to the hub, and would answer a probe in the new one's place.
func Leftover(ctx context.Context, c client.Reader, workloads []health.Workload) (string, error) {
	for _, w := range workloads {
		if w.Object.Kind != "Deployment" {
			continue
		}
		var deployment appsv1.Deployment
		if err := c.Get(ctx, client.ObjectKey{Namespace: w.Object.Namespace, Name: w.Object.Name}, &deployment); err != nil {
			return "", fmt.Errorf("read %s: %w", w.Object, err)
		}
		selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
		if err != nil {
			return "", fmt.Errorf("read the selector of %s: %w", w.Object, err)
		}
		var pods corev1.PodList
		if err := c.List(ctx, &pods, client.InNamespace(deployment.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
			return "", fmt.Errorf("list the pods of %s: %w", w.Object, err)
		}
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp != nil && pod.Status.Phase == corev1.PodRunning {
				return fmt.Sprintf("the old pod %s/%s has yet to stop", pod.Namespace, pod.Name), nil
			}
		}
		if deployment.Name == klusterlet.OperatorName {
			if text, err := oldLeader(ctx, c, deployment.Namespace, pods.Items); text != "" || err != nil {
				return text, err
			}
		}
	}
	return "", nil
}

// oldLeader says so if none of the operator's pods leads yet. Until one does, the agents are as the previous operator made them.
func oldLeader(ctx context.Context, c client.Reader, namespace string, pods []corev1.Pod) (string, error) {
	var lock coordinationv1.Lease
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: operatorLock}, &lock); err != nil {
		return "", client.IgnoreNotFound(err)
	}
	// The holder is a host name and a random part. On the host's network that name is not the pod's, and tells nothing.
	host, _, _ := strings.Cut(ptr.Deref(lock.Spec.HolderIdentity, ""), "_")
	gone := strings.HasPrefix(host, klusterlet.OperatorName+"-") && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Name == host })
	if host == "" || gone {
		return fmt.Sprintf("the new operator has yet to take the Lease %s/%s", namespace, operatorLock), nil
	}
	return "", nil
}
