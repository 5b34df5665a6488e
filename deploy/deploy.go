// Package deploy embeds Pinion's Helm chart. The plain manifests, the sandbox and
// the tests all render it, so they have exactly the schemas, permissions and
// admission rules of production.
package deploy

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// ReleaseName is the name under which the manual installs the chart.
const ReleaseName = "pinion"

//go:embed all:chart
var files embed.FS

// Chart returns a copy of the chart that the caller may change. It has the given
// version of Pinion, and so names the images of that version.
func Chart(version string) (*chartv2.Chart, error) {
	var loaded []*archive.BufferedFile
	err := fs.WalkDir(files, "chart", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := files.ReadFile(name)
		loaded = append(loaded, &archive.BufferedFile{Name: strings.TrimPrefix(name, "chart/"), Data: data})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read Pinion's chart: %w", err)
	}
	chart, err := loader.LoadFiles(loaded)
	if err != nil {
		return nil, fmt.Errorf("read Pinion's chart: %w", err)
	}
	chart.Metadata.Version, chart.Metadata.AppVersion = version, version
	return chart, nil
}

// Render returns, without asking any cluster, what `helm install
// --create-namespace` would create, in that order. Hooks are left out.
func Render(ctx context.Context, version, namespace string, values map[string]any) ([]*unstructured.Unstructured, error) {
	chart, err := Chart(version)
	if err != nil {
		return nil, err
	}
	offline := map[string]any{"checkPrerequisites": false}
	maps.Copy(offline, values)
	release := common.ReleaseOptions{Name: ReleaseName, Namespace: namespace, Revision: 1, IsInstall: true}
	scope, err := util.ToRenderValuesWithSchemaValidation(chart, offline, release, common.DefaultCapabilities, false)
	if err != nil {
		return nil, err
	}
	rendered, err := engine.Engine{}.RenderWithContext(ctx, chart, scope)
	if err != nil {
		return nil, fmt.Errorf("render Pinion's chart: %w", err)
	}
	maps.DeleteFunc(rendered, func(name, _ string) bool { return path.Ext(name) != ".yaml" })
	_, manifests, err := releaseutil.SortManifests(rendered, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, fmt.Errorf("render Pinion's chart: %w", err)
	}
	objects := []*unstructured.Unstructured{{Object: map[string]any{
		"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": namespace},
	}}}
	for _, manifest := range manifests {
		decoded, err := Decode(strings.NewReader(manifest.Content))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", manifest.Name, err)
		}
		objects = append(objects, decoded...)
	}
	return objects, nil
}

// Decode reads a stream of YAML documents, and skips the empty ones.
func Decode(stream io.Reader) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(stream)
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
