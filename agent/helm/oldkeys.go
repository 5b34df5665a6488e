package helm

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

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
