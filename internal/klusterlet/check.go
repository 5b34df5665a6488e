package klusterlet

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	operatorv1 "open-cluster-management.io/api/operator/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// namedFields bounds the fields that one finding names.
const namedFields = 5

// multipleHubs is the feature gate with which a klusterlet chooses among several bootstrap Secrets.
const multipleHubs = "MultipleHubs"

// Step is what a step would do to a klusterlet.
type Step struct {
	// Objects are those that it would apply.
	Objects []*unstructured.Unstructured
	// ChangedSecrets name those of them that exist already, with other data.
	ChangedSecrets []string
	// From is empty if the running version is not known.
	From, To v1alpha1.Version
	// Adopts is true if the step should change nothing that runs: it takes the klusterlet over, or tries that again.
	Adopts bool
	// FirstRevision is true if no Helm release has the klusterlet yet. The step then removes the fields that its installer set and the chart lacks.
	FirstRevision bool
	// NoWayBack is true if there is no healthy Helm revision that a failure could be rolled back to.
	NoWayBack bool
}

// Check returns the findings of a step, for a klusterlet that nothing refuses.
func (r *Running) Check(step Step) []v1alpha1.Finding {
	var klusterlets, operators []*unstructured.Unstructured
	for _, o := range step.Objects {
		if Decode(o) != nil {
			klusterlets = append(klusterlets, o)
		} else if o.GetKind() == "Deployment" && o.GetName() == OperatorName {
			operators = append(operators, o)
		}
	}
	object := Kind.Kind + " " + r.Klusterlets[0].GetName()
	if len(klusterlets) != 1 || len(operators) != 1 {
		return []v1alpha1.Finding{blocking(v1alpha1.CheckKlusterletReplaced, object, "Publish OCM's klusterlet chart, and remove the values klusterlet.create and noOperator",
			"the chart renders %s and %s, and must render one of each", message.Count(len(klusterlets), "valid Klusterlet"), message.Count(len(operators), "operator Deployment"))}
	}
	if found := slices.Concat(r.checkIdentity(object, klusterlets[0], operators[0]), r.checkJoin(object, klusterlets[0], step.ChangedSecrets)); len(found) > 0 {
		return found
	}
	switch lasting := r.lastingChanges(klusterlets[0], operators[0], step); {
	case len(lasting) > 0:
		return []v1alpha1.Finding{blocking(v1alpha1.CheckKlusterletReplaced, object,
			"Pin the version that runs, with values or patches that give those fields as they are. Change them once that has succeeded",
			"the klusterlet has no healthy Helm revision to roll back to, and the step would change %s", message.List(lasting, namedFields))}
	case step.Adopts:
		if changed := r.changedFields(klusterlets[0], operators[0], step.FirstRevision); len(changed) > 0 {
			return []v1alpha1.Finding{blocking(v1alpha1.CheckAdoptionRestarts, object,
				"Pin the version that runs, with values or patches that give those fields as they are. Upgrade once that has succeeded",
				"adopting it at %s would change %s", step.To, message.List(changed, namedFields))}
		}
	case step.From != "" && !version.Same(step.From, step.To):
		if stale := r.staleImages(klusterlets[0], operators[0], step.To); len(stale) > 0 {
			return []v1alpha1.Finding{blocking(v1alpha1.CheckStaleValues, object,
				"Remove images.tag and images.overrides from the values, or bring them up to date. Without them, the chart's appVersion is the tag",
				"%s would go on running under the name %s", message.List(stale, namedFields), step.To)}
		}
	}
	return nil
}

func blocking(name v1alpha1.Check, object, remedy, format string, args ...any) v1alpha1.Finding {
	return v1alpha1.Finding{Name: name, Severity: v1alpha1.SeverityBlocking, Object: object, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}

// checkIdentity finds what would make the klusterlet another one, which has not joined the hub.
func (r *Running) checkIdentity(object string, klusterlet, operator *unstructured.Unstructured) (found []v1alpha1.Finding) {
	live, next := Decode(&r.Klusterlets[0]), Decode(klusterlet)
	for _, part := range []struct{ value, is, next string }{
		{"name", live.Name, next.Name},
		{"namespace", live.Spec.Namespace, next.Spec.Namespace},
		{"clusterName", live.Spec.ClusterName, next.Spec.ClusterName},
		{"mode", string(live.Spec.DeployOption.Mode), string(next.Spec.DeployOption.Mode)},
	} {
		if part.is != part.next {
			found = append(found, blocking(v1alpha1.CheckKlusterletReplaced, object,
				"Remove klusterlet."+part.value+" from the values and patches of the release, the profile and the pin: the agent supplies it",
				"the step would change its %s from %q to %q", part.value, part.is, part.next))
		}
	}
	for _, o := range []*unstructured.Unstructured{klusterlet, operator} {
		// Kubernetes deletes an object whose owner is gone, and any such mark has every later step refused.
		if mark := otherManager(o); mark != "" {
			found = append(found, blocking(v1alpha1.CheckKlusterletReplaced, object, "Remove the patch that adds it, or narrow that patch's target",
				"the step would hand the %s %s to another manager, by giving it %s", o.GetKind(), o.GetName(), mark))
		}
	}
	if len(r.Operators) > 0 && r.Operators[0].GetNamespace() != operator.GetNamespace() {
		found = append(found, blocking(v1alpha1.CheckKlusterletReplaced, object, "Set the pin's location to "+r.Found().Location.String()+", as pinion import klusterlet does",
			"the step would start a second operator, in the namespace %s", operator.GetNamespace()))
	}
	return found
}

// checkJoin finds what no rollback could take back. A rollback has no earlier data for a Secret that is new to the release.
// And a klusterlet that joins in another way replaces its credentials, after which the old bootstrap token has usually expired.
func (r *Running) checkJoin(object string, klusterlet *unstructured.Unstructured, changedSecrets []string) (found []v1alpha1.Finding) {
	for _, secret := range changedSecrets {
		found = append(found, blocking(v1alpha1.CheckKlusterletReplaced, secret,
			"Remove the bootstrap kubeconfigs, grpcConfig and images.imageCredentials from the values. To rotate the Secret, edit it on the cluster",
			"the step would overwrite %s, and a rollback could not make the cluster join again", secret))
	}
	if is, next := joinsBy(Decode(&r.Klusterlets[0])), joinsBy(Decode(klusterlet)); is != next {
		found = append(found, blocking(v1alpha1.CheckKlusterletReplaced, object,
			"Give klusterlet.registrationConfiguration in the values as the Klusterlet has it. To join in another way, edit the Klusterlet first",
			"the step would change how it joins the hub, from %s to %s", is, next))
	}
	return found
}

// joinsBy describes the settings with which a klusterlet gets its credentials for the hub.
func joinsBy(k *operatorv1.Klusterlet) string {
	config := ptr.Deref(k.Spec.RegistrationConfiguration, operatorv1.RegistrationConfiguration{})
	text := cmp.Or(config.RegistrationDriver.AuthType, operatorv1.CSRAuthType)
	if aws := config.RegistrationDriver.AwsIrsa; aws != nil && text == operatorv1.AwsIrsaAuthType {
		text += fmt.Sprintf(" as %s to %s", aws.ManagedClusterArn, aws.HubClusterArn)
	}
	if !slices.Contains(config.FeatureGates, operatorv1.FeatureGate{Feature: multipleHubs, Mode: operatorv1.FeatureGateModeTypeEnable}) {
		return text
	}
	var names []string
	if hubs := config.BootstrapKubeConfigs; hubs.Type == operatorv1.LocalSecrets && hubs.LocalSecrets != nil {
		for _, secret := range hubs.LocalSecrets.KubeConfigSecrets {
			names = append(names, secret.Name)
		}
	}
	return fmt.Sprintf("%s with %s and the Secrets %v", text, multipleHubs, names)
}

// staleImages returns the images that a change of version leaves as they are, unless their tags name the new version.
func (r *Running) staleImages(klusterlet, operator *unstructured.Unstructured, to v1alpha1.Version) (stale []string) {
	note := func(is, next string) {
		if is == next && !version.Same(VersionOf(next), to) && !slices.Contains(stale, next) {
			stale = append(stale, next)
		}
	}
	if len(r.Operators) > 0 {
		note(operatorImage(&r.Operators[0]), operatorImage(operator))
	}
	next := Agents(Decode(klusterlet))
	for i, agent := range Agents(Decode(&r.Klusterlets[0])) {
		note(agent.Image, next[i].Image)
	}
	return stale
}

// lastingChanges returns, for a step with no way back, the changed fields that the agents are made from.
func (r *Running) lastingChanges(klusterlet, operator *unstructured.Unstructured, step Step) (changed []string) {
	if !step.NoWayBack {
		return nil
	}
	if len(r.Operators) > 0 && operatorImage(&r.Operators[0]) != operatorImage(operator) {
		changed = append(changed, "the operator's image")
	}
	return append(changed, r.changedSpec(klusterlet, step.FirstRevision)...)
}

// changedFields returns the fields that a step would change, of those that pods are made from.
func (r *Running) changedFields(klusterlet, operator *unstructured.Unstructured, firstRevision bool) (changed []string) {
	if len(r.Operators) > 0 {
		next, _, _ := unstructured.NestedFieldNoCopy(operator.Object, "spec", "template")
		live, _, _ := unstructured.NestedFieldNoCopy(r.Operators[0].Object, "spec", "template")
		changed = differing("the operator's template", next, live)
	}
	return append(changed, r.changedSpec(klusterlet, firstRevision)...)
}

// changedSpec returns those of them that the Klusterlet has.
func (r *Running) changedSpec(klusterlet *unstructured.Unstructured, firstRevision bool) []string {
	next, _, _ := unstructured.NestedMap(klusterlet.Object, "spec")
	live, _, _ := unstructured.NestedMap(r.Klusterlets[0].Object, "spec")
	// These have been compared with their defaults.
	for _, key := range []string{"namespace", "clusterName", "deployOption"} {
		delete(next, key)
		delete(live, key)
	}
	if live["resourceRequirement"] == nil {
		live["resourceRequirement"] = map[string]any{"type": "Default"} // which is what its absence means
	}
	changed := differing("spec", next, live)
	for _, key := range slices.Sorted(maps.Keys(live)) {
		if firstRevision && next[key] == nil && key != "resourceRequirement" && len(differing("", live[key], nil)) > 0 {
			changed = append(changed, "spec."+key)
		}
	}
	return changed
}

// differing returns the paths at which next sets something that live has otherwise. What only live has may be a default.
func differing(path string, next, live any) (paths []string) {
	switch next := next.(type) {
	case nil:
	case map[string]any:
		fields, _ := live.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(next)) {
			paths = append(paths, differing(path+"."+key, next[key], fields[key])...)
		}
	case []any:
		items, _ := live.([]any)
		if len(items) != len(next) {
			return []string{path}
		}
		for i := range next {
			paths = append(paths, differing(fmt.Sprintf("%s[%d]", path, i), next[i], items[i])...)
		}
	default:
		// The API server omits most zero values, and spells quantities in its own way.
		if !sameScalar(fmt.Sprint(next), fmt.Sprint(live)) && (live != nil || !reflect.ValueOf(next).IsZero()) {
			return []string{path}
		}
	}
	return paths
}

func sameScalar(a, b string) bool {
	x, errX := resource.ParseQuantity(a)
	y, errY := resource.ParseQuantity(b)
	return a == b || (errX == nil && errY == nil && x.Equal(y))
}
