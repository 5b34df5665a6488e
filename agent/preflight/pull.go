package preflight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// PullLabel marks, with the add-on's name, the pods and Secrets of a pull.
const PullLabel = v1alpha1.GroupName + "/pre-pull"

// concurrentNodes bounds the nodes that pull at a time, to spare the registry.
const concurrentNodes = 20

// Puller has images pulled onto nodes.
type Puller struct {
	Client client.Client
	// Namespace is the agent's. The add-on's may not exist yet, and has its own quotas.
	Namespace string
}

// Pull is one step's need for images.
type Pull struct {
	AddOn   string
	Plan    *delivery.Plan
	Timeout time.Duration
	// Progress is told how far the pull has come.
	Progress func(text string)
}

// Pull has each workload's images pulled onto the healthy nodes that it fits, and
// returns a finding for each that was not. It leaves its pods for Clear.
func (p Puller) Pull(ctx context.Context, pull Pull) ([]v1alpha1.Finding, error) {
	nodes, err := listNodes(ctx, p.Client)
	if err != nil {
		return nil, err
	}
	workloads := workloadsOf(pull.Plan)
	images := imagesByNode(nodes, workloads)
	if len(images) == 0 {
		return nil, nil
	}
	meta := metav1.ObjectMeta{Namespace: p.Namespace, GenerateName: "pinion-pull-", Labels: map[string]string{PullLabel: pull.AddOn}}
	secrets, err := p.copySecrets(ctx, meta, pull.Plan, workloads)
	if err != nil {
		return nil, err
	}

	var found []v1alpha1.Finding
	queue, pulling := slices.Sorted(maps.Keys(images)), map[string]*corev1.Pod{}
	deadline := time.Now().Add(pull.Timeout)
	pace := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.5, Steps: 10, Cap: 2 * time.Second}
	for len(queue)+len(pulling) > 0 {
		pull.Progress(fmt.Sprintf("pulling the step's images: %d of %s done", len(images)-len(queue)-len(pulling), message.Count(len(images), "node")))
		late := time.Now().After(deadline)
		for ; len(queue) > 0 && (late || len(pulling) < concurrentNodes); queue = queue[1:] {
			pod := pullPod(meta, queue[0], images[queue[0]], secrets)
			if late {
				found = append(found, notPulled(queue[0], message.List(images[queue[0]], namedFields), tooLate))
			} else if err := p.Client.Create(ctx, pod); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
				found = append(found, notPulled(queue[0], message.List(images[queue[0]], namedFields), withoutGeneratedNames(err.Error(), meta.GenerateName)))
			} else if err != nil {
				return nil, fmt.Errorf("create a pod to pull images: %w", err)
			} else {
				pulling[pod.Name] = pod
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pace.Step()):
		}
		failed, err := p.collect(ctx, pull.AddOn, pulling, late)
		if err != nil {
			return nil, err
		}
		found = append(found, failed...)
	}
	return found, nil
}

// collect takes the pods that have ended their pulls out of pulling, and returns their findings.
func (p Puller) collect(ctx context.Context, addOn string, pulling map[string]*corev1.Pod, late bool) ([]v1alpha1.Finding, error) {
	var list corev1.PodList
	if err := p.Client.List(ctx, &list, client.InNamespace(p.Namespace), client.MatchingLabels{PullLabel: addOn}); err != nil {
		return nil, fmt.Errorf("list the pods that pull images: %w", err)
	}
	var found []v1alpha1.Finding
	for name, pod := range pulling {
		if i := slices.IndexFunc(list.Items, func(p corev1.Pod) bool { return p.Name == name }); i >= 0 {
			pod = &list.Items[i]
		} else {
			pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Deleted"}
		}
		if failed, done := judgePull(pod, late); done {
			found = append(found, failed...)
			delete(pulling, name)
			// A kubelet would go on trying a pull that has failed.
			if err := p.Client.Delete(ctx, pod, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("delete a pod that pulled images: %w", err)
			}
		}
	}
	return found, nil
}

// Clear deletes what pulls for an add-on have left; for every add-on if the name is empty.
func (p Puller) Clear(ctx context.Context, addOn string) error {
	var which client.ListOption = client.MatchingLabels{PullLabel: addOn}
	if addOn == "" {
		which = client.HasLabels{PullLabel}
	}
	// It looks first, so that an agent with nothing to clear up starts without a write.
	for _, kind := range []string{"Pod", "Secret"} {
		var left metav1.PartialObjectMetadataList
		left.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind + "List"))
		err := p.Client.List(ctx, &left, client.InNamespace(p.Namespace), which)
		for i := range left.Items {
			left.Items[i].SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
			err = errors.Join(err, client.IgnoreNotFound(p.Client.Delete(ctx, &left.Items[i], client.GracePeriodSeconds(0))))
		}
		if err != nil {
			return fmt.Errorf("clear up after pulling images: %w", err)
		}
	}
	return nil
}

// copySecrets copies the workloads' pull secrets, their ServiceAccounts'
// included, to where the pods can use them. Like a kubelet, it passes over any that are missing.
func (p Puller) copySecrets(ctx context.Context, meta metav1.ObjectMeta, plan *delivery.Plan, workloads []workload) ([]corev1.LocalObjectReference, error) {
	var copies []corev1.LocalObjectReference
	copied := map[client.ObjectKey]bool{}
	for _, w := range workloads {
		var account corev1.ServiceAccount
		if err := p.readAfterStep(ctx, plan, "ServiceAccount", client.ObjectKey{Namespace: w.Namespace, Name: accountOf(w.pod)}, &account); err != nil {
			return nil, err
		}
		for _, ref := range slices.Concat(w.pod.ImagePullSecrets, account.ImagePullSecrets) {
			key := client.ObjectKey{Namespace: w.Namespace, Name: ref.Name}
			if copied[key] || ref.Name == "" {
				continue
			}
			copied[key] = true
			var secret corev1.Secret
			if err := p.readAfterStep(ctx, plan, "Secret", key, &secret); err != nil {
				return nil, err
			}
			if secret.Type != corev1.SecretTypeDockerConfigJson && secret.Type != corev1.SecretTypeDockercfg {
				continue
			}
			secret.ObjectMeta = *meta.DeepCopy()
			if err := p.Client.Create(ctx, &secret); err != nil {
				return nil, fmt.Errorf("copy the pull secret %s: %w", key, err)
			}
			copies = append(copies, corev1.LocalObjectReference{Name: secret.Name})
		}
	}
	return copies, nil
}

// readAfterStep reads an object as it will be after the step, and leaves into empty if there will be none.
func (p Puller) readAfterStep(ctx context.Context, plan *delivery.Plan, kind string, key client.ObjectKey, into client.Object) error {
	for _, o := range slices.Concat(plan.Objects(), plan.Hooks) {
		if o.GetKind() == kind && client.ObjectKeyFromObject(o) == key && decodeField(o, into) {
			return nil
		}
	}
	if err := p.Client.Get(ctx, key, into); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read the %s %s: %w", kind, key, err)
	}
	return nil
}
