package klusterlet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// releaseAnnotation is how Helm marks the objects of a release.
const releaseAnnotation = "meta.helm.sh/release-name"

// Running is what a cluster has of the klusterlet.
type Running struct {
	// Klusterlets are all the objects of that kind, and Operators all the Deployments of OCM's operator.
	Klusterlets, Operators []unstructured.Unstructured
	// Works are the cluster's records of the ManifestWorks that it has applied.
	Works []workv1.AppliedManifestWork
}

// The marks of tools that would undo Pinion's steps.
var (
	managerLabels      = []string{"helm.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/name", "argocd.argoproj.io/instance"}
	managerAnnotations = []string{"argocd.argoproj.io/tracking-id"}
)

// Refusal says why Pinion may not manage the klusterlet, or returns nil. Nothing waives it. Once the
// klusterlet has been adopted its operator may be missing, since a step is what brings that back.
func (r *Running) Refusal(adopted bool) *policy.Refusal {
	refuse := func(format string, args ...any) *policy.Refusal {
		return policy.Refuse(v1alpha1.ReasonKlusterletUnsupported, format, args...)
	}
	switch {
	case len(r.Klusterlets) == 0:
		return refuse("the cluster has no Klusterlet object, as when its klusterlet is hosted on another cluster. Pinion manages only one that runs on the cluster itself")
	case len(r.Klusterlets) > 1:
		var names []string
		for i := range r.Klusterlets {
			names = append(names, r.Klusterlets[i].GetName())
		}
		return refuse("the Klusterlets %s share one operator, and Pinion could confirm only this cluster's own. Upgrade them without Pinion", message.List(names, 3))
	}
	k := Decode(&r.Klusterlets[0])
	switch {
	case k == nil:
		return refuse("this agent cannot read the Klusterlet %s. Upgrade %s", r.Klusterlets[0].GetName(), v1alpha1.AgentName)
	case k.DeletionTimestamp != nil:
		return refuse("the Klusterlet %s is being deleted", k.Name)
	case len(Agents(k)) == 0:
		return refuse("the Klusterlet %s has the mode %s, and Pinion manages no hosted klusterlet. Upgrade it on its hosting cluster", k.Name, k.Spec.DeployOption.Mode)
	case len(r.Operators) > 1 || (len(r.Operators) == 0 && !adopted):
		return refuse("the cluster has %s named %s, and OCM's chart makes exactly one. Upgrade the klusterlet in the way in which it was installed",
			message.Count(len(r.Operators), "operator Deployment"), OperatorName)
	}
	for _, work := range r.Works {
		// A work that orphans its objects, as ACM's do, leaves no owner reference on them.
		name := work.Spec.ManifestWorkName
		if name == k.Spec.ClusterName+"-klusterlet" || name == k.Spec.ClusterName+"-klusterlet-crds" || slices.ContainsFunc(work.Status.AppliedResources, r.isPart) {
			return refuse("the ManifestWork %s delivers the klusterlet, as under ACM or MCE, and would overwrite Pinion's steps. Upgrade it through that manager", name)
		}
	}
	for _, o := range slices.Concat(r.Klusterlets, r.Operators) {
		if mark := otherManager(&o); mark != "" {
			return refuse("another manager has the %s %s, which has %s, and would overwrite Pinion's steps. If that manager no longer applies it, remove the mark",
				o.GetKind(), o.GetName(), mark)
		}
	}
	return nil
}

func (r *Running) isPart(applied workv1.AppliedManifestResourceMeta) bool {
	return (applied.Group == Kind.Group && applied.Resource == "klusterlets") ||
		(applied.Resource == "deployments" && slices.ContainsFunc(r.Operators, func(o unstructured.Unstructured) bool {
			return o.GetNamespace() == applied.Namespace && o.GetName() == applied.Name
		}))
}

// otherManager describes the mark that another manager has left on an object, if any.
func otherManager(o *unstructured.Unstructured) string {
	if owners := o.GetOwnerReferences(); len(owners) > 0 {
		return fmt.Sprintf("an owner reference to the %s %s", owners[0].Kind, owners[0].Name)
	}
	for _, key := range managerLabels {
		if o.GetLabels()[key] != "" {
			return "the label " + key
		}
	}
	for _, key := range managerAnnotations {
		if o.GetAnnotations()[key] != "" {
			return "the annotation " + key
		}
	}
	return ""
}

// Found describes a klusterlet that nothing refuses and that has its operator, as far as its objects tell.
func (r *Running) Found() v1alpha1.FoundKlusterlet {
	operator := &r.Operators[0]
	image := operatorImage(operator)
	return v1alpha1.FoundKlusterlet{
		Version: r.Version(""), Tag: cmp.Or(parseImage(image).tag, parseImage(image).digest),
		Location: v1alpha1.Location{Namespace: operator.GetNamespace(), ReleaseName: cmp.Or(operator.GetAnnotations()[releaseAnnotation], v1alpha1.KlusterletName)},
	}
}

// Version returns the version of such a klusterlet, given what someone says it is, which may be empty. That stands unless
// the tag of the operator's image names another, as after clusteradm upgrade. A rebuild's suffix does not make it another.
func (r *Running) Version(stated v1alpha1.Version) v1alpha1.Version {
	tagged := VersionOf(operatorImage(&r.Operators[0]))
	if tagged == "" || (stated != "" && withoutSuffix(tagged) == withoutSuffix(stated)) {
		return stated
	}
	return tagged
}

func withoutSuffix(v v1alpha1.Version) v1alpha1.Version {
	if at := strings.IndexAny(string(v), "-+"); at >= 0 {
		return v[:at]
	}
	return v
}

// HasHelmMarks reports whether Helm has written the operator of such a klusterlet.
func (r *Running) HasHelmMarks() bool {
	return r.Operators[0].GetAnnotations()[releaseAnnotation] != ""
}

// operatorContainer returns the fields of the operator's own container, or nil.
func operatorContainer(operator *unstructured.Unstructured) map[string]any {
	field, _, _ := unstructured.NestedFieldNoCopy(operator.Object, "spec", "template", "spec", "containers")
	containers, _ := field.([]any)
	for _, item := range containers {
		if container, _ := item.(map[string]any); container["name"] == OperatorName {
			return container
		}
	}
	return nil
}

func operatorImage(operator *unstructured.Unstructured) string {
	image, _ := operatorContainer(operator)["image"].(string)
	return image
}
