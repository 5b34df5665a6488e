package helm

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"

	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/storage"
)

// minKeyBytes is the shortest generated key that is looked for in other objects.
// A shorter one might be there by chance.
const minKeyBytes = 8

// keptKeys is what must be changed in a rendered chart so that its Secrets keep
// the keys that are on the cluster. The zero value changes nothing.
type keptKeys struct {
	// namespace is that of an object which names none.
	namespace string
	// fields holds values by Secret and field.
	fields map[kubeobj.Ref]map[string]string
	// elsewhere is for the other places in which the chart has put the same keys.
	elsewhere []substitution
	// replaced are the fields that may get a new key although their volume knows an old one.
	replaced []delivery.ReplacedKey
}

func (k *keptKeys) set(secret kubeobj.Ref, field, value string) {
	if k.fields == nil {
		k.fields = map[kubeobj.Ref]map[string]string{}
	}
	if k.fields[secret] == nil {
		k.fields[secret] = map[string]string{}
	}
	k.fields[secret][field] = value
}

// applyTo changes an object, and reports whether it needed that.
func (k *keptKeys) applyTo(o *unstructured.Unstructured) (changed bool) {
	if len(k.fields) == 0 {
		return false
	}
	name := kubeobj.RefOf(o)
	if !name.IsSecret() {
		_, changed = k.replaceIn(o.Object)
		return changed
	}
	name.Namespace = cmp.Or(name.Namespace, k.namespace)
	for field, value := range kubeobj.SecretData(o) {
		want, fixed := k.fields[name][field]
		if !fixed {
			want = value
		}
		want = k.replace(want)
		if want != value {
			kubeobj.SetSecretData(o, field, want)
			changed = true
		}
	}
	return changed
}

func (k *keptKeys) replace(text string) string {
	for _, s := range k.elsewhere {
		text = strings.ReplaceAll(strings.ReplaceAll(text, s.fresh, s.kept), encode(s.fresh), encode(s.kept))
	}
	return text
}

func (k *keptKeys) replaceIn(value any) (replaced any, changed bool) {
	switch value := value.(type) {
	case string:
		text := k.replace(value)
		return text, text != value
	case map[string]any:
		for key, field := range value {
			if field, differs := k.replaceIn(field); differs {
				value[key], changed = field, true
			}
		}
	case []any:
		for i, item := range value {
			if item, differs := k.replaceIn(item); differs {
				value[i], changed = item, true
			}
		}
	}
	return value, changed
}

// findKeysToKeep compares a rendering of the chart with another. What differs between
// the two in a Secret is generated, and if the Secret opens a volume then its
// live value is the one that the volume knows. A value that a user gives is the
// same in both, and so is applied.
func (s *session) findKeysToKeep(rendered, again []*unstructured.Unstructured) (keptKeys, error) {
	keys, others, in := keptKeys{namespace: s.step.At.Namespace}, byIdentity(again), s.inventory()
	for _, o := range rendered {
		name := kubeobj.RefOf(o)
		if !name.IsSecret() || name.Name == "" {
			continue
		}
		live, err := in.liveKey(name)
		if err != nil {
			return keys, err
		}
		fields, second, present := kubeobj.SecretData(o), kubeobj.SecretData(others[kubeobj.IdentityOf(o)]), kubeobj.SecretData(live)
		// A certificate and its key are not kept: they expire, and other objects of this rendering trust the new ones.
		certified := slices.ContainsFunc(slices.Collect(maps.Values(fields)), func(v string) bool { return strings.Contains(v, "-----BEGIN CERTIFICATE-----") })
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			value := fields[field]
			if len(second) == 0 || (certified && strings.Contains(value, "-----BEGIN ")) {
				continue
			}
			old, exists := present[field]
			kept, made, sure := keepGenerated(value, second[field], old)
			if !exists && value != second[field] && !bcryptHash.MatchString(value) {
				if sure, err = in.isNewKey(o, live, rendered); err != nil {
					return keys, err
				}
			}
			if exists && kept == old {
				if kept, err = s.keyBeforeRevertedValue(name, field, old); err != nil {
					return keys, err
				}
				if kept != old {
					made = []substitution{{value, kept}}
				}
			}
			if kept != value {
				keys.set(name, field, kept)
			}
			if !sure {
				keys.replaced = append(keys.replaced, delivery.ReplacedKey{Secret: name, Field: field})
			}
			keys.elsewhere = append(keys.elsewhere, slices.DeleteFunc(made, func(s substitution) bool { return len(s.fresh) < minKeyBytes })...)
		}
	}
	return keys, nil
}

// willOpen reports whether the step gives a Secret to a workload that has storage.
func (s *session) willOpen(secret kubeobj.Ref) bool {
	return slices.ContainsFunc(consumersOf(s.next), func(c storage.Consumer) bool { return slices.Contains(c.Secrets, secret) })
}

// liveKey returns a Secret if it exists, and opens a volume or will after the step.
func (in *inventory) liveKey(name kubeobj.Ref) (*unstructured.Unstructured, error) {
	live, err := in.get(name)
	if err != nil || live == nil || in.ownedByOtherRelease(live) {
		return nil, err
	}
	if in.willOpen(name) {
		return live, nil
	}
	opens, err := in.Opens(live)
	if err != nil || len(opens) == 0 {
		return nil, err
	}
	return live, nil
}

// keepStrandedKeys keeps the fields that a step would take out of a Secret which stays,
// if it opens a volume that the step leaves behind.
func (s *session) keepStrandedKeys(target []*unstructured.Unstructured) error {
	in, staying := s.inventory(), consumersOf(s.next)
	for _, o := range target {
		name := kubeobj.RefOf(o)
		if !name.IsSecret() || name.Name == "" || isHook(o) {
			continue
		}
		live, err := s.get(name)
		if err != nil {
			return err
		}
		charted, dropped := kubeobj.SecretData(o), kubeobj.SecretData(live)
		maps.DeleteFunc(dropped, func(field, _ string) bool { _, stays := charted[field]; return stays })
		if len(dropped) == 0 {
			continue
		}
		stranded, err := in.strandedVolumes(live, staying)
		if err != nil {
			return err
		}
		if len(stranded) == 0 {
			continue
		}
		if err := s.annotate(name, map[string]string{storage.OpensAnnotation: storage.NamesOf(stranded)}); err != nil {
			return err
		}
		for field, value := range dropped {
			kubeobj.SetSecretData(o, field, value)
		}
	}
	return nil
}

// strandedVolumes returns the volumes that a Secret opens, and that the release has had and will not use.
func (in *inventory) strandedVolumes(secret metav1.Object, staying []storage.Consumer) ([]kubeobj.Ref, error) {
	opens, err := in.Opens(secret)
	if err != nil {
		return nil, err
	}
	past, err := in.pastConsumers()
	return slices.DeleteFunc(opens, func(volume kubeobj.Ref) bool {
		mounts := func(c storage.Consumer) bool { return c.Mounts(volume) }
		return slices.ContainsFunc(staying, mounts) || (!slices.ContainsFunc(past, mounts) && !storage.NotedToOpen(secret, volume))
	}), err
}

func encode(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

// isNewKey reports whether a Secret's newly generated field cannot be an old key under another name. live is nil if the
// Secret is new too.
func (in *inventory) isNewKey(secret, live *unstructured.Unstructured, next []*unstructured.Unstructured) (bool, error) {
	volumes, err := in.Opens(secret)
	if err != nil || len(volumes) == 0 {
		return true, err
	}
	charted := kubeobj.SecretData(secret)
	for field := range kubeobj.SecretData(live) {
		if _, stays := charted[field]; !stays {
			return false, nil
		}
	}
	if in.last == nil {
		return true, nil
	}
	installed, err := in.decodeStored(in.last.Manifest)
	if err != nil {
		return false, err
	}
	staying := byIdentity(next)
	for _, o := range installed {
		if !kubeobj.RefOf(o).IsSecret() || staying[kubeobj.IdentityOf(o)] != nil {
			continue
		}
		opened, err := in.Opens(o)
		if err != nil || slices.ContainsFunc(opened, func(volume kubeobj.Ref) bool { return slices.Contains(volumes, volume) }) {
			return false, err
		}
	}
	return true, nil
}

// keyBeforeRevertedValue returns what a live field must hold in a step that takes back the value
// which it came from: what it held when the release last had the step's version and
// values. A chart that looks its key up would go on with the mistaken one. In any
// other step it returns the live value.
func (s *session) keyBeforeRevertedValue(secret kubeobj.Ref, field, live string) (string, error) {
	if s.last == nil {
		return live, nil
	}
	staying := s.step.Values.Scalars()
	if !slices.ContainsFunc(values.Values(s.last.Config).Scalars(), func(given string) bool {
		return (given == live || (len(given) >= minKeyBytes && strings.Contains(live, given))) && !slices.Contains(staying, given)
	}) {
		return live, nil
	}
	for _, e := range slices.Backward(s.history) {
		if e.status != common.StatusSuperseded && e.status != common.StatusDeployed {
			continue
		}
		earlier, err := s.delivery.readRevision(e)
		if err != nil {
			return "", err
		}
		if !version.Same(chartVersion(earlier), s.version) || !bytes.Equal(values.Values(earlier.Config).JSON(), s.step.Values.Rounded().JSON()) {
			continue
		}
		objects, err := s.decodeStored(earlier.Manifest, earlier.Hooks...)
		if err != nil {
			return "", err
		}
		at := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return kubeobj.RefOf(o) == secret })
		if at >= 0 {
			return cmp.Or(kubeobj.SecretData(objects[at])[field], live), nil
		}
	}
	return live, nil
}
