package sandbox

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/pinion-fleet/pinion/deploy"
)

// The versions of OCM's add-on kinds that Pinion uses.
const (
	addOnVersion    = "v1beta1"
	templateVersion = "v1alpha1"
)

// webhookServer is where the API server finds pinion-hub.
type webhookServer struct {
	url      string
	caBundle []byte
}

// hubCRDs returns Pinion's CRDs and OCM's.
func hubCRDs(ocm [][]byte) ([]*unstructured.Unstructured, error) {
	crds, err := readManifests(deploy.CRDs, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, data := range ocm {
		objects, err := decodeManifests(data)
		if err != nil {
			return nil, fmt.Errorf("read OCM's CRDs: %w", err)
		}
		for _, crd := range objects {
			version := addOnVersion
			if strings.HasPrefix(crd.GetName(), "addontemplates.") {
				version = templateVersion
			}
			if err := keepOnlyVersion(crd, version); err != nil {
				return nil, fmt.Errorf("read OCM's CRD %s: %w", crd.GetName(), err)
			}
		}
		crds = append(crds, objects...)
	}
	return crds, nil
}

// keepOnlyVersion makes a CRD that has this version serve and store no other:
// OCM's conversion webhook does not run here.
func keepOnlyVersion(crd *unstructured.Unstructured, name string) error {
	versions, _, err := unstructured.NestedSlice(crd.Object, "spec", "versions")
	if err != nil {
		return err
	}
	for _, version := range versions {
		if version, ok := version.(map[string]any); ok && version["name"] == name {
			version["served"], version["storage"] = true, true
			return unstructured.SetNestedSlice(crd.Object, []any{version}, "spec", "versions")
		}
	}
	return nil
}

// hubManifests returns the manifests of production, with the webhooks pointed at
// server, or left out if it is nil.
func hubManifests(server *webhookServer) ([]*unstructured.Unstructured, error) {
	objects, err := readManifests(deploy.Manifests, "chart/templates/*.yaml")
	if err != nil {
		return nil, err
	}
	isWebhooks := func(object *unstructured.Unstructured) bool {
		kind := object.GetKind()
		return kind == "MutatingWebhookConfiguration" || kind == "ValidatingWebhookConfiguration"
	}
	if server == nil {
		return slices.DeleteFunc(objects, isWebhooks), nil
	}
	for _, object := range objects {
		if isWebhooks(object) {
			if err := server.adopt(object); err != nil {
				return nil, fmt.Errorf("read %s %s: %w", object.GetKind(), object.GetName(), err)
			}
		}
	}
	return objects, nil
}

// adopt replaces each Service reference in a webhook configuration with a URL.
func (w *webhookServer) adopt(configuration *unstructured.Unstructured) error {
	webhooks, _, err := unstructured.NestedSlice(configuration.Object, "webhooks")
	if err != nil {
		return err
	}
	for _, webhook := range webhooks {
		webhook, ok := webhook.(map[string]any)
		if !ok {
			return errors.New("a webhook is not an object")
		}
		path, _, err := unstructured.NestedString(webhook, "clientConfig", "service", "path")
		if err != nil {
			return err
		}
		webhook["clientConfig"] = map[string]any{"url": w.url + path, "caBundle": base64.StdEncoding.EncodeToString(w.caBundle)}
	}
	return unstructured.SetNestedSlice(configuration.Object, webhooks, "webhooks")
}

func readManifests(files fs.FS, pattern string) ([]*unstructured.Unstructured, error) {
	names, err := fs.Glob(files, pattern)
	if err != nil {
		return nil, err
	}
	var all []*unstructured.Unstructured
	for _, name := range names {
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		objects, err := decodeManifests(data)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func decodeManifests(data []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data))
	for {
		var object map[string]any
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case len(object) > 0:
			objects = append(objects, &unstructured.Unstructured{Object: object})
		}
	}
}
