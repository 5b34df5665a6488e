package helm

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
)

const (
	claimKind  = "PersistentVolumeClaim"
	volumeKind = "PersistentVolume"
	secretKind = "Secret"
)

func coreObject(kind, namespace, name string) health.Object {
	return health.Object{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}
}

func isCore(o health.Object, kind string) bool { return o.APIVersion == "v1" && o.Kind == kind }

func isStatefulSet(o health.Object) bool { return o.APIVersion == "apps/v1" && o.Kind == "StatefulSet" }

// consumer is the Secrets and the storage that one object uses together.
type consumer struct {
	secrets []health.Object
	// volumes are the claims that it names. A PersistentVolume has itself.
	volumes []health.Object
	// templates are a StatefulSet's claims, each named up to its ordinal.
	templates []health.Object
}

// consumerOf reads the references in an object's spec. They are spelled alike in
// pods, in every kind that has a pod template, and in most custom resources.
func consumerOf(o *unstructured.Unstructured) consumer {
	var c consumer
	name := delivery.NameOf(o)
	if delivery.IsCRD(name) {
		return c
	}
	if isCore(name, volumeKind) {
		c.volumes = append(c.volumes, name)
	}
	spec, _ := o.Object["spec"].(map[string]any)
	c.read(spec, name.Namespace)
	templates, _ := spec["volumeClaimTemplates"].([]any)
	for _, item := range templates {
		template, _ := item.(map[string]any)
		prefix, _, _ := unstructured.NestedString(template, "metadata", "name")
		c.templates = append(c.templates, coreObject(claimKind, name.Namespace, prefix+"-"+name.Name+"-"))
	}
	return c
}

func (c *consumer) read(value any, namespace string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			c.read(item, namespace)
		}
	case map[string]any:
		for key, field := range value {
			text, _ := field.(string)
			ref, _ := field.(map[string]any)
			refName, _ := ref["name"].(string)
			switch lower := strings.ToLower(key); {
			case key == "claimName" && text != "":
				c.volumes = append(c.volumes, coreObject(claimKind, namespace, text))
			case key == "secretName" && text != "":
				c.secrets = append(c.secrets, coreObject(secretKind, namespace, text))
			case refName != "" && (key == "secret" || key == "secretKeyRef" || strings.HasSuffix(lower, "secretref")):
				secret := coreObject(secretKind, namespace, refName)
				if elsewhere, _ := ref["namespace"].(string); elsewhere != "" {
					secret.Namespace = elsewhere
				}
				c.secrets = append(c.secrets, secret)
			default:
				c.read(field, namespace)
			}
		}
	}
}

// stores reports whether the object has storage that outlasts its pods.
func (c consumer) stores() bool { return len(c.volumes)+len(c.templates) > 0 }

func (c consumer) mounts(volume health.Object) bool {
	_, templated := c.ordinalOf(volume)
	return templated || slices.Contains(c.volumes, volume)
}

// ordinalOf returns the number of the StatefulSet's pod that a claim is for.
func (c consumer) ordinalOf(claim health.Object) (ordinal int64, found bool) {
	for _, template := range c.templates {
		suffix, ok := strings.CutPrefix(claim.Name, template.Name)
		if ordinal, err := strconv.ParseUint(suffix, 10, 32); ok && err == nil && claim.Kind == claimKind && claim.Namespace == template.Namespace {
			return int64(ordinal), true
		}
	}
	return 0, false
}

// consumersOf leaves out the objects that have no storage, and the Jobs and Pods
// of hooks: what those are given is for one run, and opens nothing afterwards.
func consumersOf(objects []*unstructured.Unstructured) []consumer {
	var all []consumer
	for _, o := range objects {
		if c := consumerOf(o); c.stores() && (!isHook(o) || !runsToCompletion(delivery.NameOf(o))) {
			all = append(all, c)
		}
	}
	return all
}

// ephemeralClaims names the claims that Kubernetes makes for a pod and deletes with it.
func ephemeralClaims(pod *unstructured.Unstructured) []string {
	var names []string
	field, _, _ := unstructured.NestedFieldNoCopy(pod.Object, "spec", "volumes")
	volumes, _ := field.([]any)
	for _, item := range volumes {
		volume, _ := item.(map[string]any)
		if name, ok := volume["name"].(string); ok && volume["ephemeral"] != nil {
			names = append(names, pod.GetName()+"-"+name)
		}
	}
	return names
}
