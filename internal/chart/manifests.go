package chart

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// manifestsTemplate prints the manifests, which lie outside templates/ so that
// nothing in them is evaluated.
const manifestsTemplate = `{{ .Files.Get "manifests.yaml" }}` + "\n"

// wrapManifests makes a chart that installs the objects in dir exactly as they are.
func wrapManifests(dir string, options Options) (content files, skipped []string, err error) {
	objects, skipped, err := readManifests(dir)
	switch {
	case err != nil:
		return nil, nil, err
	case len(objects) == 0:
		return nil, nil, errors.New("found no Chart.yaml, and no Kubernetes object in any .yaml, .yml or .json file")
	case options.Version == "":
		return nil, nil, ErrVersionNeeded
	}
	content = files{
		chartFile:                  fmt.Appendf(nil, "apiVersion: v2\nname: %q\nversion: %q\n", options.Name, options.Version),
		"templates/manifests.yaml": []byte(manifestsTemplate),
	}
	// CRDs must be served before objects of their kinds can be built, which is
	// what crds/ is for. But a chart must render something.
	onlyCRDs := !slices.ContainsFunc(objects, func(o object) bool { return !o.isCRD() })
	for _, o := range objects {
		file := "manifests.yaml"
		if o.isCRD() && !onlyCRDs {
			file = "crds/crds.yaml"
		}
		text, err := o.encode()
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", o.origin, err)
		}
		content[file] = append(append(content[file], "---\n"...), text...)
	}
	return content, skipped, nil
}

type object struct {
	unstructured.Unstructured
	// origin is the file and line that it came from.
	origin string
}

func (o object) isCRD() bool {
	return o.GroupVersionKind().GroupKind().String() == "CustomResourceDefinition.apiextensions.k8s.io"
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9_./]*$`)
	keyword   = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

// encode writes the object so that Helm cannot alter it. Helm trims each
// document, splits at "---" and deletes "<no value>", so every string that is
// not a plain word is quoted on one line, and that phrase is escaped.
func (o object) encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(yamlfile.NodeOf(o.Object, quoteAllButWords)), encoder.Close()); err != nil {
		return nil, err
	}
	return bytes.ReplaceAll(text.Bytes(), []byte("<no value>"), []byte(`\x3cno value>`)), nil
}

func quoteAllButWords(text string) yaml.Style {
	if !plainWord.MatchString(text) || keyword.MatchString(text) {
		return yaml.DoubleQuotedStyle
	}
	return 0
}

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// readManifests reads dir and the folders below it, except hidden files and folders.
func readManifests(dir string) (objects []object, skipped []string, err error) {
	hidden := func(name string, _ fs.FileInfo) bool { return strings.HasPrefix(path.Base(name), ".") }
	names, err := linkedFolder{root: dir, skip: hidden}.files()
	if err != nil {
		return nil, nil, err
	}
	remaining := int64(MaxUnpackedBytes)
	for _, name := range names {
		if !isManifestName(name) {
			continue
		}
		if strings.EqualFold(strings.TrimSuffix(path.Base(name), path.Ext(name)), "chart") && hasTemplates(dir, name) {
			return nil, nil, fmt.Errorf("%s belongs to a chart: give the folder that holds it, and spell it Chart.yaml", name)
		}
		data, err := readFile(filepath.Join(dir, name), remaining)
		if err != nil {
			return nil, nil, err
		}
		remaining -= int64(len(data))
		found, err := parseManifest(name, data)
		if err != nil {
			return nil, nil, err
		}
		if len(found) == 0 {
			skipped = append(skipped, name)
		}
		objects = append(objects, found...)
	}
	return objects, skipped, checkUnique(objects)
}

func hasTemplates(dir, beside string) bool {
	_, err := os.Stat(filepath.Join(dir, path.Dir(beside), "templates"))
	return err == nil
}

// parseManifest returns no objects for a file that is about something else. A
// file that is only partly a manifest is an error: skipping would lose objects.
func parseManifest(name string, data []byte) ([]object, error) {
	documents, err := readDocuments(data)
	if !slices.ContainsFunc(documents, meantAsObject) {
		switch {
		case !bytes.Contains(yamlfile.Searchable(data), []byte("apiVersion")):
			return nil, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", name, err)
		case strings.EqualFold(path.Ext(name), ".json") && !json.Valid(data):
			return nil, fmt.Errorf("%s is not valid JSON: check its syntax, and remove any comments", name)
		default:
			return nil, nil
		}
	}
	var objects []object
	for _, d := range documents {
		found, err := objectsIn(d.value, fmt.Sprintf("%s line %d", name, d.root.Line))
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// meantAsObject reports whether a document looks like a Kubernetes object, even one with a key missing or misspelt.
func meantAsObject(d document) bool {
	value := d.value
	if list, ok := value.([]any); ok && len(list) > 0 {
		value = list[0]
	}
	fields, _ := value.(map[string]any)
	if api, _ := fields["apiVersion"].(string); strings.HasPrefix(api, "kustomize.config.k8s.io/") {
		return false
	}
	objectKeys := 0
	for key := range fields {
		if slices.Contains([]string{"apiversion", "kind", "metadata"}, strings.ToLower(key)) {
			objectKeys++
		}
	}
	return objectKeys >= 2
}

// objectsIn returns a document's one object, or the items of a List or of a bare sequence.
func objectsIn(value any, origin string) ([]object, error) {
	fields, _ := value.(map[string]any)
	o := object{unstructured.Unstructured{Object: fields}, origin}
	items, isList := value.([]any)
	if _, hasItems := fields["items"]; hasItems && strings.HasSuffix(o.GetKind(), "List") {
		items, _ = fields["items"].([]any)
		isList = true
	}
	if !isList {
		if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
			return nil, fmt.Errorf("%s is not a Kubernetes object: it needs apiVersion, kind and metadata.name, each a string", origin)
		}
		return []object{o}, nil
	}
	var objects []object
	for i, item := range items {
		found, err := objectsIn(item, fmt.Sprintf("%s item %d", origin, i+1))
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func checkUnique(objects []object) error {
	origins := map[string]string{}
	for _, o := range objects {
		id := fmt.Sprintf("%s %s", o.GroupVersionKind().GroupKind(), path.Join(o.GetNamespace(), o.GetName()))
		if first, repeated := origins[id]; repeated {
			return fmt.Errorf("%s is in both %s and %s: keep one, or publish the output of kustomize build if one is a patch", id, first, o.origin)
		}
		origins[id] = o.origin
	}
	return nil
}
