//go:build linux

package ocmbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// KlusterletPods selects the pods of the klusterlet's operator and agents. The bed runs
// them, so the sandbox must not simulate them.
const KlusterletPods = "app in (klusterlet, klusterlet-agent, klusterlet-registration-agent, klusterlet-manifestwork-agent)"

// syncPeriod is how often a pod's volumes, process and status are looked at.
const syncPeriod = time.Second

// startKubelet runs a spoke's KlusterletPods as real processes, until the bed stops.
func (b *Bed) startKubelet(cluster string) error {
	kube, err := kubernetes.NewForConfig(b.Config(cluster))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	factory := informers.NewSharedInformerFactoryWithOptions(kube, 0, informers.WithTweakListOptions(func(o *metav1.ListOptions) {
		o.LabelSelector, o.FieldSelector = KlusterletPods, "spec.nodeName!="
	}))
	pods := factory.Core().V1().Pods()
	var workers sync.WaitGroup
	b.onStop(func() { cancel(); factory.Shutdown(); workers.Wait() })
	_, err = pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
		pod := object.(*corev1.Pod)
		w := &podWorker{bed: b, cluster: cluster, kube: kube, pod: pod, port: b.nextPort()}
		workers.Go(func() {
			w.run(ctx, func() (*corev1.Pod, error) { return pods.Lister().Pods(pod.Namespace).Get(pod.Name) })
		})
	}})
	factory.Start(ctx.Done())
	return err
}

// podWorker runs one pod, which has one container.
type podWorker struct {
	bed     *Bed
	cluster string
	kube    kubernetes.Interface
	// pod is the latest that was seen.
	pod *corev1.Pod
	// port stands for the one in the pod's spec, since all pods share an address.
	port int

	prepared bool
	// process is nil while the container does not run.
	process *process
	// healthyAt is when the process started, or last passed its probe.
	healthyAt time.Time
	// restartAt ends the wait after a crash.
	restartAt time.Time
	status    corev1.ContainerStatus
}

func (w *podWorker) logName() string { return w.cluster + "-" + w.pod.Name }

// run returns when the pod is gone or ctx has ended, and leaves no process or file but the log.
func (w *podWorker) run(ctx context.Context, latest func() (*corev1.Pod, error)) {
	_ = wait.PollUntilContextCancel(ctx, syncPeriod, true, func(ctx context.Context) (gone bool, _ error) {
		pod, err := latest()
		if err != nil {
			return true, nil //nolint:nilerr // a cache fails only to find it
		}
		if w.pod = pod; pod.DeletionTimestamp != nil {
			err = w.terminate(ctx)
		} else {
			err = errors.Join(w.sync(ctx), w.report(ctx))
		}
		if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) {
			w.bed.note(w.logName(), err)
		}
		return false, nil
	})
	if w.process != nil {
		w.process.kill()
	}
	if err := os.RemoveAll(w.root()); err != nil {
		w.bed.note(w.logName(), err)
	}
}

// terminate ends the process within the pod's grace period, and only then lets the pod go.
func (w *podWorker) terminate(ctx context.Context) error {
	if w.process != nil {
		w.process.terminate(ctx, time.Duration(*w.pod.DeletionGracePeriodSeconds)*time.Second)
		w.process = nil
	}
	err := w.kube.CoreV1().Pods(w.pod.Namespace).Delete(ctx, w.pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &w.pod.UID},
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// sync starts, probes and restarts the container, and notes its state.
func (w *podWorker) sync(ctx context.Context) error {
	container := w.pod.Spec.Containers[0]
	w.status.Name, w.status.Image = container.Name, container.Image
	img, ok := findImage(w.bed.Releases, container.Image)
	if !ok {
		w.wait("ErrImagePull", container.Image+": not found")
		return nil
	}
	if err := w.fillRoot(ctx, img); err != nil {
		if w.process == nil {
			w.wait("ContainerCreating", "")
		}
		return err
	}
	switch {
	case w.process == nil && time.Now().Before(w.restartAt):
		return nil
	case w.process == nil:
		return w.start(img)
	case w.process.ended():
		w.noteExit()
	default:
		w.probe(ctx, container.LivenessProbe)
	}
	return nil
}

func (w *podWorker) wait(reason, message string) {
	w.status.Ready, w.status.Started = false, new(false)
	w.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func (w *podWorker) start(img image) (err error) {
	if w.process, err = w.startContainer(img); err != nil {
		w.wait("RunContainerError", err.Error())
		return fmt.Errorf("%w: OCM's programs must be linked statically", err)
	}
	if w.status.LastTerminationState.Terminated != nil {
		w.status.RestartCount++
	}
	w.healthyAt, w.status.Started = time.Now(), new(true)
	w.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now().Rfc3339Copy()}}
	return nil
}

// noteExit has the container restarted as a kubelet would: at once, and then after 10 s, 20 s and so on, up to 5 minutes.
func (w *podWorker) noteExit() {
	exit := &corev1.ContainerStateTerminated{
		ExitCode: w.process.exitCode(), Reason: "Error", StartedAt: w.status.State.Running.StartedAt, FinishedAt: metav1.Now().Rfc3339Copy(),
	}
	if exit.ExitCode == 0 {
		exit.Reason = "Completed"
	}
	var backOff time.Duration
	if w.status.RestartCount > 0 {
		backOff = min(5*time.Second<<min(w.status.RestartCount, 6), 5*time.Minute)
	}
	w.process, w.restartAt, w.status.LastTerminationState.Terminated = nil, time.Now().Add(backOff), exit
	w.wait("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s pod=%s_%s(%s)", backOff, w.status.Name, w.pod.Name, w.pod.Namespace, w.pod.UID))
}

// probe stands for both of OCM's probes, which ask the same path. A process that fails for too long is killed.
func (w *podWorker) probe(ctx context.Context, liveness *corev1.Probe) {
	if healthy(ctx, w.port, liveness.HTTPGet.Path) {
		w.status.Ready, w.healthyAt = true, time.Now()
	} else if time.Since(w.healthyAt) > time.Duration(liveness.InitialDelaySeconds+liveness.PeriodSeconds*liveness.FailureThreshold)*time.Second {
		w.process.kill()
	}
}

// report writes the pod's status, if it has changed.
func (w *podWorker) report(ctx context.Context) error {
	pod := w.pod.DeepCopy()
	if setStatus(pod, w.status); equality.Semantic.DeepEqual(pod.Status, w.pod.Status) {
		return nil
	}
	_, err := w.kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// setStatus gives a pod the status that follows from that of its container.
func setStatus(pod *corev1.Pod, container corev1.ContainerStatus) {
	status, now := &pod.Status, metav1.Now()
	status.ObservedGeneration, status.ContainerStatuses = pod.Generation, []corev1.ContainerStatus{*container.DeepCopy()}
	if status.StartTime == nil {
		status.StartTime = &now
	}
	if container.State.Running != nil {
		status.Phase = corev1.PodRunning
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now}
		if kind != corev1.PodInitialized && !container.Ready {
			condition.Status, condition.Reason = corev1.ConditionFalse, "ContainersNotReady"
		}
		switch i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); {
		case i < 0:
			status.Conditions = append(status.Conditions, condition)
		case status.Conditions[i].Status != condition.Status:
			status.Conditions[i] = condition
		}
	}
}
