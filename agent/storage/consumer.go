package storage

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// Consumer is the Secrets, the ConfigMaps and the storage that one object uses together.
type Consumer struct {
	Secrets    []kubeobj.Ref
	configMaps []kubeobj.Ref
	// volumes are the claims that it names. A PersistentVolume has itself.
	volumes []kubeobj.Ref
	// Templates are a StatefulSet's claims, each named up to its ordinal.
	Templates []kubeobj.Ref
}

// ConsumerOf reads the references in an object's spec. They are spelled alike in
// pods, in every kind that has a pod template, and in most custom resources.
func ConsumerOf(o *unstructured.Unstructured) Consumer {
	var c Consumer
	name := kubeobj.RefOf(o)
	if name.IsCRD() {
		return c
	}
	if name.IsCore(kubeobj.VolumeKind) {
		c.volumes = append(c.volumes, name)
	}
	spec, _ := o.Object["spec"].(map[string]any)
	c.read(spec, name.Namespace)
	templates, _ := spec["volumeClaimTemplates"].([]any)
	for _, item := range templates {
		template, _ := item.(map[string]any)
		prefix, _, _ := unstructured.NestedString(template, "metadata", "name")
		c.Templates = append(c.Templates, kubeobj.CoreRef(kubeobj.ClaimKind, name.Namespace, prefix+"-"+name.Name+"-"))
	}
	return c
}

func (c *Consumer) read(value any, namespace string) {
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
				c.volumes = append(c.volumes, kubeobj.CoreRef(kubeobj.ClaimKind, namespace, text))
			case key == "secretName" && text != "":
				c.Secrets = append(c.Secrets, kubeobj.CoreRef(kubeobj.SecretKind, namespace, text))
			case refName != "" && (key == "configMap" || key == "configMapRef" || key == "configMapKeyRef"):
				c.configMaps = append(c.configMaps, kubeobj.CoreRef(kubeobj.ConfigMapKind, namespace, refName))
			case refName != "" && (key == "secret" || key == "secretKeyRef" || strings.HasSuffix(lower, "secretref")):
				secret := kubeobj.CoreRef(kubeobj.SecretKind, namespace, refName)
				if elsewhere, _ := ref["namespace"].(string); elsewhere != "" {
					secret.Namespace = elsewhere
				}
				c.Secrets = append(c.Secrets, secret)
			default:
				c.read(field, namespace)
			}
		}
	}
}

// stores reports whether the object has storage that outlasts its pods.
func (c Consumer) stores() bool { return len(c.volumes)+len(c.Templates) > 0 }

// Reads reports whether the object is given a Secret or a ConfigMap.
func (c Consumer) Reads(o kubeobj.Ref) bool {
	return slices.Contains(c.Secrets, o) || slices.Contains(c.configMaps, o)
}

// Mounts reports whether the object uses a volume.
func (c Consumer) Mounts(volume kubeobj.Ref) bool {
	_, templated := c.OrdinalOf(volume)
	return templated || slices.Contains(c.volumes, volume)
}

// OrdinalOf returns the number of the StatefulSet's pod that a claim is for.
func (c Consumer) OrdinalOf(claim kubeobj.Ref) (ordinal int64, found bool) {
	for _, template := range c.Templates {
		suffix, ok := strings.CutPrefix(claim.Name, template.Name)
		if ordinal, err := strconv.ParseUint(suffix, 10, 32); ok && err == nil && claim.Kind == kubeobj.ClaimKind && claim.Namespace == template.Namespace {
			return int64(ordinal), true
		}
	}
	return 0, false
}

// ConsumersOf leaves out the objects that have no storage.
func ConsumersOf(objects []*unstructured.Unstructured) []Consumer {
	var all []Consumer
	for _, o := range objects {
		if c := ConsumerOf(o); c.stores() {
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
