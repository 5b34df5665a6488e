package charts

import (
	"errors"
	"io"
	"path"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// field is one of an object, which a chart may have rendered without its namespace.
type field struct{ kind, name, path string }

// generatedFields finds a pair's keys, certificates and their checksums: whatever
// differs between two renderings of one version with the same values.
func generatedFields(p pair, kubeVersion string) (sets.Set[field], error) {
	fields := sets.New[field]()
	for _, a := range []archive{p.older, p.newer} {
		first, err := render(p, a, kubeVersion)
		if err != nil {
			return nil, err
		}
		second, err := render(p, a, kubeVersion)
		if err != nil {
			return nil, err
		}
		for file, text := range first {
			if path.Base(file) == "NOTES.txt" || text == second[file] {
				continue
			}
			these, err := decode(text)
			if err != nil {
				return nil, err
			}
			those, err := decode(second[file])
			if err != nil {
				return nil, err
			}
			for i, o := range these[:min(len(these), len(those))] {
				for _, d := range differences("", o.Object, those[i].Object) {
					fields.Insert(field{o.GetKind(), o.GetName(), strings.Replace(d.path, "stringData.", "data.", 1)})
				}
			}
		}
	}
	return fields, nil
}

func render(p pair, a archive, kubeVersion string) (files map[string]string, err error) {
	chart, values, err := p.load(a)
	if err != nil {
		return nil, err
	}
	version, err := common.ParseKubeVersion(kubeVersion)
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *version
	release := common.ReleaseOptions{Name: p.name, Namespace: p.name, Revision: 1, IsInstall: true}
	scope, err := util.ToRenderValuesWithSchemaValidation(chart, values, release, capabilities, true)
	if err != nil {
		return nil, err
	}
	return engine.Render(chart, scope)
}

func decode(manifest string) (objects []*unstructured.Unstructured, err error) {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest))
	for {
		var content map[string]any
		switch err := decoder.Decode(&content); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case len(content) > 0:
			objects = append(objects, &unstructured.Unstructured{Object: content})
		}
	}
}
