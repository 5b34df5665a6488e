package upgrade

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// facts are what must stay the same about an add-on, by the object that has them.
type facts map[string]string

// onCluster returns the facts of an add-on's pods, Helm revisions, other Secrets and claims.
func (f *fleet) onCluster(t *testing.T, p pin) facts {
	t.Helper()
	var (
		deployment appsv1.Deployment
		pods       corev1.PodList
		secrets    corev1.SecretList
		claims     corev1.PersistentVolumeClaimList
	)
	spoke := f.spokes[p.cluster]
	must(t, spoke.Get(t.Context(), client.ObjectKey{Namespace: p.addOn, Name: p.addOn}, &deployment))
	for _, list := range []client.ObjectList{&pods, &secrets, &claims} {
		must(t, spoke.List(t.Context(), list, client.InNamespace(p.addOn)))
	}
	if len(pods.Items) == 0 || len(secrets.Items) == 0 {
		t.Fatalf("%s has %d pods and %d Secrets, want its pods and Helm's revisions", p, len(pods.Items), len(secrets.Items))
	}
	found := podFacts(pods.Items)
	found["Deployment"] = fmt.Sprint(deployment.UID, " generation ", deployment.Generation)
	for _, secret := range secrets.Items {
		found["Secret "+secret.Name] = fmt.Sprintf("%s %s %.8x", secret.UID, secret.Labels["status"], sha256.Sum256(fmt.Append(nil, secret.Data)))
	}
	for _, claim := range claims.Items {
		found["PersistentVolumeClaim "+claim.Name] = fmt.Sprint(claim.UID, " ", claim.Spec.VolumeName, " deleted ", claim.DeletionTimestamp != nil)
	}
	return found
}

// agentPods returns the facts of a cluster's agent.
func (f *fleet) agentPods(t *testing.T, cluster string) facts {
	t.Helper()
	var pods corev1.PodList
	must(t, f.spokes[cluster].List(t.Context(), &pods, client.MatchingLabels{"app.kubernetes.io/name": v1alpha1.AgentName}))
	if len(pods.Items) == 0 {
		t.Fatalf("%s has no pod of the agent", cluster)
	}
	return podFacts(pods.Items)
}

func podFacts(pods []corev1.Pod) facts {
	found := facts{}
	for _, pod := range pods {
		var restarts int32
		for _, container := range pod.Status.ContainerStatuses {
			restarts += container.RestartCount
		}
		found["Pod "+pod.Name] = fmt.Sprint(pod.UID, " restarts ", restarts, " deleted ", pod.DeletionTimestamp != nil)
	}
	return found
}

// observe returns an add-on's facts on its cluster and on the hub.
func (f *fleet) observe(t *testing.T, p pin) facts {
	t.Helper()
	var (
		object v1alpha1.AddOnPin
		order  v1alpha1.AddOnOrder
	)
	must(t, f.hub.Get(t.Context(), p.key(), &object))
	must(t, f.hub.Get(t.Context(), p.key(), &order))
	found, s := f.onCluster(t, p), object.Status
	found["AddOnPin"] = fmt.Sprint(s.Operation, " to ", s.DesiredVersion, " ", s.State, " ", s.Reason, ", at ", s.CurrentVersion, " after ", s.PreviousVersion)
	for _, entry := range s.History {
		found["request "+string(entry.Attempt)] = fmt.Sprint(entry.State, " ", entry.Reason, " ", entry.StartedAt, " ", entry.CompletedAt)
	}
	found["AddOnOrder"] = fmt.Sprint(order.UID, " attempt ", order.Spec.Attempt)
	return found
}

// same fails the test for each fact that has appeared, changed or gone.
func same(t *testing.T, p pin, before, after facts) {
	t.Helper()
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] != after[name] {
			t.Errorf("%s: %s was %q and is %q", p, name, before[name], after[name])
		}
	}
}

// awaitRest returns once Kubernetes has no more to do to an add-on's pods.
func (f *fleet) awaitRest(t *testing.T, p pin, pods int) {
	t.Helper()
	eventually(t, p.String()+" has its pods alone", func(ctx context.Context) error {
		var list corev1.PodList
		if err := f.spokes[p.cluster].List(ctx, &list, client.InNamespace(p.addOn)); err != nil {
			return err
		}
		if len(list.Items) != pods {
			return fmt.Errorf("it has %d, want %d", len(list.Items), pods)
		}
		for _, pod := range list.Items {
			if pod.DeletionTimestamp != nil || len(pod.Status.ContainerStatuses) == 0 {
				return fmt.Errorf("%s is starting or ending", pod.Name)
			}
		}
		return nil
	})
}

// awaitAttention returns once the hub and the agents that run now have decided about
// these pins, so that what they have not done by then is not merely late. It makes
// them answer an edit that asks for no step and still reaches every order: a change of prePull.
func (f *fleet) awaitAttention(t *testing.T, pins []pin, prePull bool) {
	t.Helper()
	for _, p := range pins {
		f.edit(t, p, fmt.Sprintf(`{"prePull": %t}`, prePull))
	}
	for _, p := range pins {
		eventually(t, "the edit of "+p.String()+" is answered", func(ctx context.Context) error {
			var (
				object v1alpha1.AddOnPin
				order  v1alpha1.AddOnOrder
			)
			must(t, f.hub.Get(ctx, p.key(), &object))
			must(t, f.hub.Get(ctx, p.key(), &order))
			switch {
			case !object.Current() || order.Spec.PrePull != prePull:
				return fmt.Errorf("the hub has not ordered it: %s", object.Status.Message)
			case order.Status.ObservedGeneration != order.Generation:
				return fmt.Errorf("the agent has seen generation %d of %d", order.Status.ObservedGeneration, order.Generation)
			}
			return nil
		})
	}
}

// readable fails the test unless this source knows every field of each of Pinion's
// objects and records, and the hub would take each object as it is.
func (f *fleet) readable(t *testing.T, pins []pin) {
	t.Helper()
	var crds apiextensionsv1.CustomResourceDefinitionList
	must(t, f.hub.List(t.Context(), &crds))
	seen := map[string]int{}
	for _, crd := range crds.Items {
		if crd.Spec.Group != v1alpha1.GroupName {
			continue
		}
		kind := v1alpha1.GroupVersion.WithKind(crd.Spec.Names.Kind)
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		must(t, f.hub.List(t.Context(), &list))
		for _, object := range list.Items {
			seen[kind.Kind]++
			key := client.ObjectKeyFromObject(&object)
			typed, err := f.hub.Scheme().New(kind)
			must(t, err)
			if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true); err != nil {
				t.Errorf("read %s %s: %v", kind.Kind, key, err)
			}
			if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				if err := f.hub.Get(t.Context(), key, &object); err != nil {
					return err
				}
				return f.hub.Update(t.Context(), &object, client.DryRunAll)
			}); client.IgnoreNotFound(err) != nil { // a rollout's checks come and go
				t.Errorf("write %s %s back: %v", kind.Kind, key, err)
			}
		}
	}
	for _, kind := range []string{"AddOnCatalog", "AddOnOrder", "AddOnPin", "AddOnRelease", "AddOnRollout", "MaintenanceSchedule"} {
		if seen[kind] == 0 {
			t.Errorf("the hub has no %s to read", kind)
		}
	}

	for _, p := range pins {
		var secret corev1.Secret
		must(t, f.spokes[p.cluster].Get(t.Context(), client.ObjectKey{Namespace: v1alpha1.DefaultNamespace, Name: "pinion-record." + p.addOn}, &secret))
		data := secret.Data["record.json"]
		if r, err := record.Decode(data); err != nil || r.LastGood == nil {
			t.Errorf("the record of %s has the last good revision %v, and the error %v", p, r.LastGood, err)
		}
		strict := json.NewDecoder(bytes.NewReader(data))
		strict.DisallowUnknownFields()
		if err := strict.Decode(&struct {
			Format int `json:"format"`
			record.Record
		}{}); err != nil {
			t.Errorf("read the whole record of %s: %v", p, err)
		}
	}
}
