package helm

import (
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/release"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/internal/patch"
)

// amendingDriver wraps Helm's storage. Helm stores a new revision before
// it runs a hook or applies anything, and that is where the keys on the cluster
// go into it: the revision then says what was applied, and a later rollback to
// it does not bring back a key that its volume never had. The patched manifests go in
// here too, so that they come from the code that the checks ran. A post-renderer would do for
// installs and upgrades, but reformats every manifest and never sees a rollback.
type amendingDriver struct {
	driver.Driver
	session *session
}

func (a amendingDriver) Create(key string, stored release.Releaser) error {
	revision, ok := stored.(*releasev1.Release)
	if !ok {
		return fmt.Errorf("helm gave a %T for a revision", stored)
	}
	if err := a.session.amend(revision); err != nil {
		return err
	}
	return a.Driver.Create(key, stored)
}

func (s *session) amend(revision *releasev1.Release) (err error) {
	if s.patched != nil {
		revision.Manifest, revision.Hooks, s.patched = s.patched.manifest, s.patched.hooks, nil
	}
	s.postHooks = s.countPostHooks(revision)
	if s.operation != rollingBack {
		notePatches(revision.Chart, patch.SetOf(s.step.Order))
		revision.Manifest = s.numbers.spellOut(revision.Manifest)
		for _, hook := range revision.Hooks {
			hook.Manifest = s.numbers.spellOut(hook.Manifest)
		}
		// The session has rendered the chart once already, and Helm's is the second time.
		rendered, err := s.decode(revision.Manifest, revision.Hooks...)
		if err != nil {
			return err
		}
		if s.keys, err = s.findKeysToKeep(rendered, s.next); err != nil {
			return err
		}
		s.step.Rendered(rendered)
	}
	if len(s.keys.fields) == 0 {
		return nil
	}
	for _, hook := range revision.Hooks {
		if hook.Manifest, err = rewrite(hook.Manifest, s.keys.applyTo); err != nil {
			return err
		}
	}
	revision.Manifest, err = rewrite(revision.Manifest, s.keys.applyTo)
	return err
}

// rewrite edits a manifest's objects. The documents in which edit reports no
// change stay as they are written.
func rewrite(manifest string, edit func(*unstructured.Unstructured) bool) (string, error) {
	const separator = "\n---\n"
	documents := strings.Split(manifest, separator)
	for i, document := range documents {
		var objects []*unstructured.Unstructured
		changed := false
		for o, err := range kubeobj.ObjectsIn(document) {
			if err != nil {
				return "", err
			}
			objects = append(objects, o)
			changed = edit(o) || changed
		}
		if !changed {
			continue
		}
		var heading strings.Builder
		for line := range strings.Lines(document) {
			if line != "---\n" && !strings.HasPrefix(line, "#") {
				break
			}
			heading.WriteString(line)
		}
		parts := make([]string, len(objects))
		for j, o := range objects {
			text, err := yaml.Marshal(o.Object)
			if err != nil {
				return "", fmt.Errorf("encode %s: %w", kubeobj.RefOf(o), err)
			}
			parts[j] = string(text)
		}
		// The separator's line break must not be the one that ends a value.
		documents[i] = heading.String() + strings.Join(parts, separator)
	}
	return strings.Join(documents, separator), nil
}
