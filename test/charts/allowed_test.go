package charts

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/storage"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// This file names all that may differ between the two clusters, but for what a
// chart generates, which generated_test.go finds out.

// controllersResources are what Kubernetes derives from a chart's objects.
var controllersResources = sets.New(
	"events", "pods", "replicasets", "controllerrevisions", "endpoints", "endpointslices", "ipaddresses", "nodes", "csinodes",
)

// notFromChart reports whether Kubernetes or the agent has made an object for its own use.
func notFromChart(name objectName, o metav1.Object) bool {
	switch name.resource.Resource {
	case "serviceaccounts":
		if name.name == "default" {
			return true
		}
	case "configmaps":
		if name.name == "kube-root-ca.crt" {
			return true
		}
	case "apiservices":
		return o.GetLabels()["kube-aggregator.kubernetes.io/automanaged"] != ""
	case "persistentvolumes":
		return o.GetAnnotations()["pv.kubernetes.io/provisioned-by"] != ""
	case "jobs":
		if metav1.GetControllerOf(o) != nil { // a CronJob's
			return true
		}
	}
	return name.namespace == v1alpha1.DefaultNamespace
}

// serverSet matches the fields that Kubernetes fills in, as "KIND PATH".
var serverSet = regexp.MustCompile(`^(` + strings.Join([]string{
	`\w+ status(\..*)?`,
	`\w+ metadata\.(uid|resourceVersion|generation|creationTimestamp|managedFields)`,
	`Deployment metadata\.annotations\.deployment\.kubernetes\.io/revision`,
	`DaemonSet metadata\.annotations\.deprecated\.daemonset\.template\.generation`,
	`Job .*[./]controller-uid`,
	`PersistentVolumeClaim spec\.volumeName`,
	`Secret metadata\.annotations\.kubernetes\.io/service-account\.uid`,
}, "|") + `)$`)

// allocated matches the fields whose values Kubernetes chooses, but which both clusters must have.
var allocated = regexp.MustCompile(`^Service spec\.(clusterIP|clusterIPs\[\d+\]|healthCheckNodePort|ports\[\d+\]\.nodePort)$`)

// mayDiffer reports whether a difference in an object is Kubernetes' or Helm's doing, or one of Pinion's annotations.
func mayDiffer(o *unstructured.Unstructured, d difference) bool {
	field := o.GetKind() + " " + d.path
	isToken := o.Object["type"] == string(corev1.SecretTypeServiceAccountToken) && (d.path == "data.token" || d.path == "data.ca.crt")
	headless := d.want == corev1.ClusterIPNone || d.got == corev1.ClusterIPNone
	return serverSet.MatchString(field) ||
		(d.inBoth() && !headless && (isToken || allocated.MatchString(field))) ||
		strings.HasPrefix(d.path, "metadata.annotations."+v1alpha1.GroupName+"/") ||
		(o.GetKind() == "ConfigMap" && isLastBlankLine(d))
}

// isLastBlankLine reports a difference between Helm's own versions. Where a document ends
// in a |+ block, Helm 4.2 trims the blank lines, and the agent's Helm 4.3 does not.
func isLastBlankLine(d difference) bool {
	want, _ := d.want.(string)
	got, _ := d.got.(string)
	added, extends := strings.CutPrefix(got, want)
	return extends && strings.HasSuffix(want, "\n") && strings.Trim(added, "\n") == ""
}

// isHistory reports whether an object records revisions. Only an uninstall must leave none.
func isHistory(o *unstructured.Unstructured) bool {
	return o.GetKind() == "Secret" && (o.Object["type"] == "helm.sh/release.v1" || strings.HasPrefix(o.GetName(), "pinion-snapshot."))
}

// isKeptKey reports whether Pinion has kept a Secret because it opens a volume.
func isKeptKey(o *unstructured.Unstructured) bool {
	return o.GetKind() == "Secret" && o.GetAnnotations()[storage.OpensAnnotation] != ""
}

// keptData is what Pinion must still have of all that Helm's cluster has had.
type keptData snapshot

// note takes in a snapshot of Helm's cluster. Only the highest version so far sets the form of a CRD.
func (k keptData) note(s snapshot, highestVersion bool) {
	for name, o := range s {
		switch {
		case o.GetDeletionTimestamp() != nil:
		case o.GetKind() == crdKind && (highestVersion || k[name] == nil),
			slices.Contains([]string{"PersistentVolumeClaim", "PersistentVolume", "Namespace"}, o.GetKind()):
			k[name] = o
		}
	}
}

// over returns Helm's cluster as it would be had Helm deleted no data and downgraded no CRD.
// That Helm does not upgrade a crds folder is made up for by helm.upgradeCRDs.
func (k keptData) over(s snapshot) snapshot {
	want := maps.Clone(s)
	maps.Copy(want, k)
	return want
}
