package sandbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox/internal/klusterlet"
)

// grace stands for a pod's grace period.
const grace = 5 * time.Second

// agentRunner plays the kubelet for the agent's pod. While that simulated pod is
// ready, the real program runs with its arguments and volumes. Those arguments
// name the release, so one binary stands for every version but that of Options.Earlier.
type agentRunner struct {
	sandbox *Sandbox
	spoke   *spoke
	program *program
	pods    corelisters.PodLister
	// pod is the one that the program was last started for.
	pod types.UID
}

// startKlusterlet starts what OCM and a kubelet would do for a spoke.
func (s *Sandbox) startKlusterlet(sp *spoke) error {
	log, err := s.openLog(sp.name + "-klusterlet")
	if err != nil {
		return err
	}
	ctx := logr.NewContext(s.life, logr.FromSlogHandler(slog.NewTextHandler(log, nil)))
	group := "system:open-cluster-management:" + sp.name
	identity, err := s.hub.userConfig(s.hub.port, group+":klusterlet", group, "system:masters")
	if err != nil {
		return err
	}
	if s.opts.StartOCM == nil {
		err = klusterlet.Start(ctx, klusterlet.Options{
			Cluster: sp.name, Hub: identity, Spoke: sp.admin, AgentServer: sp.agentHub.Host, Driver: sp.driver,
		})
	}
	if err != nil || s.opts.WithoutPinion {
		return err
	}

	onPods := informers.NewSharedInformerFactoryWithOptions(sp.client, 0, informers.WithTweakListOptions(func(o *metav1.ListOptions) {
		o.LabelSelector = "app.kubernetes.io/name=" + v1alpha1.AgentName
	}))
	onSecrets := informers.NewSharedInformerFactoryWithOptions(sp.client, 0, informers.WithTweakListOptions(func(o *metav1.ListOptions) {
		o.FieldSelector = "metadata.name=" + klusterlet.HubSecret
	}))
	pods, loop, key := onPods.Core().V1().Pods(), klusterlet.NewLoop(), klusterlet.Always("the agent's pod")
	if err := errors.Join(loop.On(pods.Informer(), key), loop.On(onSecrets.Core().V1().Secrets().Informer(), key)); err != nil {
		return err
	}
	onPods.Start(ctx.Done())
	onSecrets.Start(ctx.Done())

	runner := &agentRunner{sandbox: s, spoke: sp, program: sp.agent, pods: pods.Lister()}
	done := make(chan struct{})
	go func() {
		defer close(done)
		loop.Run(ctx, runner.sync)
	}()
	// It writes to the folder, which is about to be cleared.
	s.onStop(func() error { <-done; return nil })
	return nil
}

func (r *agentRunner) sync(ctx context.Context, _ string) error {
	pods, err := r.pods.List(labels.Everything())
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready
	})
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == r.pod }); i >= 0 {
		_, err := r.mount(ctx, pods[i])
		return err
	}

	r.program.mu.Lock()
	defer r.program.mu.Unlock()
	if r.program.child != nil {
		r.program.child.Terminate(grace)
	}
	r.pod, r.program.args = "", nil
	if len(pods) == 0 {
		return nil
	}
	pod := pods[0]
	args, err := r.mount(ctx, pod)
	if err != nil {
		return err
	}
	kubeconfig, err := r.spoke.accountKubeconfig(ctx, pod.Namespace, pod.Spec.ServiceAccountName)
	if err != nil {
		return err
	}
	r.program.path = r.sandbox.agentPath(args)
	r.program.args = slices.Concat(args, []string{"--kubeconfig=" + kubeconfig, "--heartbeat=2s"})
	if err := r.sandbox.launch(ctx, r.spoke.name, r.program); err != nil {
		return err
	}
	r.pod = pod.UID
	return nil
}

// mount brings a pod's volumes up to date on disk, and returns its arguments with their paths there.
func (r *agentRunner) mount(ctx context.Context, pod *corev1.Pod) ([]string, error) {
	container := pod.Spec.Containers[0]
	args := slices.Clone(container.Args)
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.Projected != nil {
			continue // the ServiceAccount's token, for which the program gets a kubeconfig
		}
		dir := filepath.Join(r.spoke.dir, volume.Name)
		files, err := r.content(ctx, pod.Namespace, volume)
		if err == nil {
			err = writeFiles(dir, files)
		}
		if err != nil {
			return nil, fmt.Errorf("mount the volume %s: %w", volume.Name, err)
		}
		for i := range args {
			args[i] = strings.Replace(args[i], "="+mount.MountPath, "="+dir, 1)
		}
	}
	return args, nil
}

func (r *agentRunner) content(ctx context.Context, namespace string, volume corev1.Volume) (map[string][]byte, error) {
	core := r.spoke.client.CoreV1()
	switch {
	case volume.Secret != nil:
		secret, err := core.Secrets(namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
		return secret.Data, err
	case volume.ConfigMap != nil:
		config, err := core.ConfigMaps(namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
		return config.BinaryData, err
	default:
		return nil, nil
	}
}

// writeFiles replaces each file in one step, as a kubelet does.
func writeFiles(dir string, files map[string][]byte) error {
	err := os.MkdirAll(dir, 0o700)
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path+".new", content, 0o600), os.Rename(path+".new", path))
	}
	return err
}
