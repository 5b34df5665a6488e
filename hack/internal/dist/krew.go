package dist

import (
	"net/url"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/internal/buildinfo"
)

// krewManifest has the plugin's name, as an index requires.
const krewManifest = "krew/pinion.yaml"

// These are the fields of krew's Plugin that Pinion fills. Its own types are in
// a module that requires client-go v11, which would outrank ours.
type (
	krewPlugin struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            krewSpec          `json:"spec"`
	}
	krewSpec struct {
		Version          string         `json:"version"`
		ShortDescription string         `json:"shortDescription"`
		Description      string         `json:"description"`
		Platforms        []krewPlatform `json:"platforms"`
	}
	krewPlatform struct {
		Selector metav1.LabelSelector `json:"selector"`
		URI      string               `json:"uri"`
		SHA256   string               `json:"sha256"`
		Files    []krewFile           `json:"files"`
		Bin      string               `json:"bin"`
	}
	krewFile struct {
		From string `json:"from"`
		To   string `json:"to"`
	}
)

// writeKrewManifest describes the archives, which must have been written.
func (r Release) writeKrewManifest() error {
	plugin := krewPlugin{
		TypeMeta: metav1.TypeMeta{APIVersion: "krew.googlecontainertools.github.com/v1alpha2", Kind: "Plugin"},
		Metadata: metav1.ObjectMeta{Name: "pinion"},
		Spec: krewSpec{
			Version:          "v" + buildinfo.Version,
			ShortDescription: "Pin, upgrade and roll back a fleet's add-ons",
			Description: "Gives every add-on on every cluster of an Open Cluster Management fleet its\n" +
				"own version. The hub must run Pinion.\n",
		},
	}
	for _, platform := range r.Platforms {
		sum, err := checksum(filepath.Join(r.Dir, archiveName(platform)))
		if err != nil {
			return err
		}
		uri, err := url.JoinPath(r.BaseURL, archiveName(platform))
		if err != nil {
			return err
		}
		root := archiveRoot(platform)
		plugin.Spec.Platforms = append(plugin.Spec.Platforms, krewPlatform{
			Selector: metav1.LabelSelector{MatchLabels: map[string]string{"os": platform.OS, "arch": platform.Architecture}},
			URI:      uri,
			SHA256:   sum,
			Files:    []krewFile{{From: root + "/bin/kubectl-pinion", To: "."}, {From: root + "/LICENSE", To: "."}},
			Bin:      "kubectl-pinion",
		})
	}
	text, err := yaml.Marshal(plugin)
	if err != nil {
		return err
	}
	file := filepath.Join(r.Dir, krewManifest)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o644)
}
