package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// agentOn returns the pin of a cluster's agent. A test that moves it is not parallel.
func agentOn(t *testing.T, cluster string) pin {
	a := &addOn{t: t, name: v1alpha1.AgentName, trail: follow(t, v1alpha1.AgentName)}
	t.Cleanup(func() {
		if t.Failed() {
			a.explain()
		}
	})
	return a.on(cluster)
}

func offerAgent(t *testing.T, version v1alpha1.Version, delivery v1alpha1.AgentDelivery) {
	t.Helper()
	must(t, client.IgnoreAlreadyExists(hub().Create(t.Context(), &v1alpha1.AddOnRelease{
		ObjectMeta: named("", v1alpha1.AgentName+"-"+string(version)),
		Spec:       v1alpha1.AddOnReleaseSpec{AddOn: v1alpha1.AgentName, Version: version, Agent: &delivery},
	})))
}

// agentProcess returns the version and the identity of the process that holds a cluster's Lease.
func agentProcess(t *testing.T, cluster string) (version, holder string) {
	t.Helper()
	lease := get[coordinationv1.Lease](t, hub(), cluster, v1alpha1.AgentName)
	return lease.Annotations[v1alpha1.AgentVersionAnnotation], *lease.Spec.HolderIdentity
}

func TestAgentMovesOnlyWithItsPinAndIsRevertedIfItDoesNotComeBack(t *testing.T) {
	p := agentOn(t, crashing)
	_, bystander := agentProcess(t, steady)
	offerAgent(t, "9.0.0", v1alpha1.AgentDelivery{Image: "pinion-agent:9.0.0"})
	offerAgent(t, "9.1.0", v1alpha1.AgentDelivery{Image: "pinion-agent:broken"})
	offerAgent(t, "9.2.0", v1alpha1.AgentDelivery{Image: "pinion-agent:9.2.0", Layout: 99})

	p.edit(desired("9.0.0")).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut)
	version, upgraded := agentProcess(t, crashing)
	equal(t, "the version in the Lease", version, "9.0.0")

	p.edit(desired("9.2.0")).waits(v1alpha1.ReasonInvalidRelease, "layout 99", "upgrade the hub")

	old := p.get().UID
	p.delete()
	awaitObject(t, hub(), crashing, p.name, func(again *v1alpha1.AddOnPin) error {
		return differs("whether the pin is new", again.UID != old, true)
	})
	equal(t, "the version after the pin was deleted", p.reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonAdopted).CurrentVersion, "9.0.0")
	_, holder := agentProcess(t, crashing)
	equal(t, "the process after an unknown layout and a deleted pin", holder, upgraded)

	s := p.edit(desired("9.1.0"), timeout(4*time.Second)).fails(v1alpha1.ReasonTimedOut)
	equal(t, "the recovery", fmt.Sprint(s.Recovery.ToVersion, " ", s.Recovery.State), "9.0.0 Succeeded")
	version, holder = agentProcess(t, crashing)
	if version != "9.0.0" || holder == upgraded {
		t.Errorf("after the recovery the Lease is held by %s at %s, want a new process of 9.0.0", holder, version)
	}

	s = p.edit(desired(buildinfo.Version), timeout(v1alpha1.DefaultTimeout)).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut)
	equal(t, "the operation", s.Operation, v1alpha1.OperationRollback)
	_, holder = agentProcess(t, steady)
	equal(t, "another cluster's process", holder, bystander)
}

// succeedsAsAsked waits until the latest request is a requester's, and has succeeded.
func (p pin) succeedsAsAsked(requester string) {
	p.t.Helper()
	p.await("done for "+requester, func(s status) bool {
		return s.State == v1alpha1.StateSucceeded && s.History[0].RequestedBy == requester
	})
}

func TestLongAgentFollowsItsConfigAndLeavesNothingButItsNamespace(t *testing.T) {
	p := agentOn(t, remote)
	image := func(want string) {
		t.Helper()
		awaitObject(t, spoke(remote), v1alpha1.DefaultNamespace, p.name, func(d *appsv1.Deployment) error {
			return differs("the image", d.Spec.Template.Spec.Containers[0].Image, want)
		})
	}
	config := &addonv1beta1.AddOnDeploymentConfig{ObjectMeta: named(remote, "mirror")}
	config.Spec.Registries = []addonv1beta1.ImageMirror{{Mirror: "mirror.example"}}
	must(t, hub().Create(t.Context(), config))
	t.Cleanup(func() { must(t, hub().Delete(context.Background(), config)) })
	addOn := get[addonv1beta1.ManagedClusterAddOn](t, hub(), remote, p.name)
	must(t, hub().Patch(t.Context(), addOn, merge(`{"spec": {"configs": [{"group": %q, "resource": "addondeploymentconfigs", "namespace": %q, "name": "mirror"}]}}`,
		addonv1beta1.GroupName, remote)))
	image("mirror.example/pinion-agent:" + buildinfo.Version)
	must(t, hub().Patch(t.Context(), config, merge(`{"spec": {"registries": [{"source": "", "mirror": "other.example"}]}}`)))
	image("other.example/pinion-agent:" + buildinfo.Version)
	p.succeedsAsAsked(v1alpha1.AgentConfigRequester)

	// An edit waits for a window, and one that the agent does not survive is taken back.
	p.edit(timeout(4 * time.Second))
	p.window(time.Hour, 2*time.Hour)
	_, running := agentProcess(t, remote)
	must(t, hub().Patch(t.Context(), config, merge(`{"spec": {"nodePlacement": {"nodeSelector": {"pool": "typo"}}}}`)))
	p.await("waiting for its window", func(s status) bool { return s.Reason == v1alpha1.ReasonOutsideWindow })
	heartbeats(t, remote, 2)
	_, holder := agentProcess(t, remote)
	equal(t, "the process before the window", holder, running)
	p.window(-time.Hour, time.Hour)
	equal(t, "the recovery", p.fails(v1alpha1.ReasonTimedOut).Recovery.State, v1alpha1.StateSucceeded)
	equal(t, "the node selector", get[appsv1.Deployment](t, spoke(remote), v1alpha1.DefaultNamespace, p.name).Spec.Template.Spec.NodeSelector["pool"], "")
	p.edit(timeout(v1alpha1.DefaultTimeout))
	must(t, hub().Patch(t.Context(), config, merge(`{"spec": {"nodePlacement": null}}`)))
	p.succeedsAsAsked(v1alpha1.AgentConfigRequester)

	equal(t, "finalizers", len(get[addonv1beta1.ManagedClusterAddOn](t, hub(), remote, p.name).Finalizers)+len(p.get().Finalizers), 0)
	must(t, hub().Delete(t.Context(), addOn))
	awaitGone[appsv1.Deployment](t, spoke(remote), v1alpha1.DefaultNamespace, p.name)
	equal(t, "the namespace", get[corev1.Namespace](t, spoke(remote), "", v1alpha1.DefaultNamespace).Status.Phase, corev1.NamespaceActive)
	eventually(t, func() error {
		err := newClient(fleet.AgentHubConfig(remote)).List(t.Context(), &v1alpha1.AddOnOrderList{}, client.InNamespace(remote))
		return differs("whether a removed agent is denied", apierrors.IsForbidden(err), true)
	})

	must(t, hub().Create(t.Context(), &addonv1beta1.ManagedClusterAddOn{ObjectMeta: named(remote, p.name)}))
	image("pinion-agent:" + buildinfo.Version)
	heartbeats(t, remote, 1)
	p.is(v1alpha1.ConditionReady, metav1.ConditionTrue)
}

func TestAgentTakesNewCredentialsWithoutARestart(t *testing.T) {
	t.Parallel()
	const loaded = "Loaded new credentials"
	_, before := agentProcess(t, steady)
	loads := strings.Count(logOf(t, steady), loaded)
	must(t, spoke(steady).Delete(t.Context(), &corev1.Secret{ObjectMeta: named(v1alpha1.DefaultNamespace, "pinion-agent-hub-kubeconfig")}))
	eventually(t, func() error {
		return differs("whether the agent has loaded them", strings.Count(logOf(t, steady), loaded) > loads, true)
	})
	heartbeats(t, steady, 2)
	_, after := agentProcess(t, steady)
	equal(t, "the process", after, before)
}

// The first cluster has a certificate, and the second a token.
func TestAgentIsDeniedEverythingInAnotherClustersNamespace(t *testing.T) {
	t.Parallel()
	served, err := discovery.NewDiscoveryClientForConfigOrDie(fleet.Config(sandbox.Hub)).ServerPreferredNamespacedResources()
	must(t, err)
	for own, other := range map[string]string{steady: crashing, crashing: steady} {
		rules := func(namespace string) []authorizationv1.ResourceRule {
			review, err := kubernetes.NewForConfigOrDie(fleet.AgentHubConfig(own)).AuthorizationV1().SelfSubjectRulesReviews().Create(t.Context(),
				&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}, metav1.CreateOptions{})
			must(t, err)
			return review.Status.ResourceRules
		}
		equal(t, own+"'s rules in "+other+", against those in a namespace without bindings", len(rules(other)), len(rules("nowhere")))

		agent := client.NewDryRunClient(newClient(fleet.AgentHubConfig(own)))
		must(t, agent.List(t.Context(), &v1alpha1.AddOnOrderList{}, client.InNamespace(own)))
		for _, group := range served {
			for _, resource := range group.APIResources {
				kind := schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind)
				o, list := &unstructured.Unstructured{}, &unstructured.UnstructuredList{}
				o.SetGroupVersionKind(kind)
				o.SetNamespace(other)
				o.SetName(v1alpha1.AgentName)
				list.SetGroupVersionKind(kind)
				for verb, err := range map[string]error{
					"get":           agent.Get(t.Context(), client.ObjectKeyFromObject(o), o.DeepCopy()),
					"list":          agent.List(t.Context(), list, client.InNamespace(other)),
					"create":        agent.Create(t.Context(), o.DeepCopy()),
					"update":        agent.Update(t.Context(), o.DeepCopy()),
					"update status": agent.Status().Update(t.Context(), o.DeepCopy()),
					"patch":         agent.Patch(t.Context(), o.DeepCopy(), merge("{}")),
					"delete":        agent.Delete(t.Context(), o.DeepCopy()),
				} {
					if !apierrors.IsForbidden(err) {
						t.Errorf("%s's agent may %s %s in %s: got %v", own, verb, resource.Name, other, err)
					}
				}
			}
		}
	}
}
