package helm

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/kube"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
)

// maxManifestBytes bounds what a chart's templates may render.
const maxManifestBytes = 32 << 20

const notesFile = "NOTES.txt"

// rendered is what a chart would install.
type rendered struct {
	// manifest holds the templates' objects, without hooks.
	manifest string
	objects  []health.Object
	hooks    []*releasev1.Hook
	// bundled is the content of the crds folders.
	bundled kube.ResourceList
}

// render does what Helm will do, but changes nothing.
func (s *session) render(archive []byte, upgrade bool) (*rendered, error) {
	chart, err := load(archive, s.version)
	if err != nil {
		return nil, err
	}
	plan := &rendered{}
	if plan.bundled, err = s.unpack(chart, s.step.Values); err != nil {
		return nil, err
	}
	kubeVersion := s.config.Capabilities.KubeVersion.Version
	if want := chart.Metadata.KubeVersion; want != "" && !chartutil.IsCompatibleRange(want, s.config.Capabilities.KubeVersion.String()) {
		return nil, renderFailed(fmt.Errorf("the chart needs Kubernetes %s, and this cluster has %s", want, kubeVersion))
	}
	scope, err := s.scope(chart, s.step.Values, s.nextRelease(upgrade), true)
	if err != nil {
		return nil, renderFailed(err)
	}
	files, err := engine.Engine{CustomTemplateFuncs: s.lookingUp(s.step.LookedUp)}.RenderWithContext(s.ctx, chart, scope)
	if err != nil {
		return nil, renderFailed(err)
	}
	notes := files[path.Join(chart.Name(), "templates", notesFile)]
	if plan.manifest, plan.hooks, err = manifestOf(files); err != nil {
		return nil, renderFailed(err)
	}
	if plan.objects, err = named(plan.manifest); err != nil {
		return nil, renderFailed(err)
	}
	if err := s.refuseEmpty(plan); err != nil {
		return nil, err
	}
	return plan, refuseOversized(&releasev1.Release{
		Chart: chart, Config: s.step.Values, Manifest: plan.manifest, Hooks: plan.hooks, Info: &releasev1.Info{Notes: notes},
	})
}

// unpack settles a chart's subcharts, and returns its bundled CRDs. The session's capabilities then include those.
func (s *session) unpack(chart *chartv2.Chart, v values.Values) (bundled kube.ResourceList, err error) {
	if err := chartutil.ProcessDependencies(chart, common.Values(v)); err != nil {
		return nil, renderFailed(err)
	}
	for _, file := range chart.CRDObjects() {
		resources, err := s.plain.Build(strings.NewReader(string(file.File.Data)), false)
		if err != nil {
			return nil, renderFailed(fmt.Errorf("%s: %w", file.Filename, err))
		}
		bundled = append(bundled, resources...)
	}
	s.config.Capabilities, err = s.capabilities(bundled)
	return bundled, err
}

// scope returns what the templates of an unpacked chart see.
func (s *session) scope(chart *chartv2.Chart, v values.Values, release common.ReleaseOptions, validate bool) (common.Values, error) {
	return util.ToRenderValuesWithSchemaValidation(chart, v, release, s.config.Capabilities, !validate)
}

// lookingUp returns the templates' lookup, which first gives each Secret that it finds to see, unless that is nil.
func (s *session) lookingUp(see func(secret *unstructured.Unstructured)) template.FuncMap {
	find := engine.NewLookupFunction(s.cluster.config)
	return template.FuncMap{"lookup": func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := find(apiVersion, kind, namespace, name)
		if err != nil || kind != delivery.SecretKind || see == nil {
			return found, err
		}
		secrets, isList := found["items"].([]any)
		if !isList {
			secrets = []any{found}
		}
		for _, item := range secrets {
			object, _ := item.(map[string]any)
			see(&unstructured.Unstructured{Object: object})
		}
		return found, nil
	}}
}

func (s *session) release(revision int, upgrade bool) common.ReleaseOptions {
	return common.ReleaseOptions{Name: s.step.At.ReleaseName, Namespace: s.step.At.Namespace, Revision: revision, IsUpgrade: upgrade, IsInstall: !upgrade}
}

func (s *session) nextRelease(upgrade bool) common.ReleaseOptions {
	if upgrade {
		return s.release(s.last.Version+1, true)
	}
	return s.release(1, false)
}

func renderFailed(err error) error {
	if passing(err) {
		return err
	}
	return delivery.Fail(v1alpha1.ReasonRenderFailed, "%v", err)
}

func manifestOf(files map[string]string) (string, []*releasev1.Hook, error) {
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, notesFile) })
	size := 0
	for _, content := range files {
		size += len(content)
	}
	if size > maxManifestBytes {
		return "", nil, fmt.Errorf("the chart renders %d MiB, over the limit of %d MiB: split it into several add-ons", size>>20, maxManifestBytes>>20)
	}
	hooks, documents, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	var manifest strings.Builder
	for _, doc := range documents {
		fmt.Fprintf(&manifest, "---\n# Source: %s\n%s\n", doc.Name, doc.Content)
	}
	return manifest.String(), hooks, err
}

// refuseEmpty keeps a chart that renders nothing from deleting everything. A
// chart of bundled CRDs alone is fine, if the release never had more.
func (s *session) refuseEmpty(plan *rendered) error {
	if len(plan.objects) > 0 {
		return nil
	}
	var installed []health.Object
	if s.last != nil {
		installed, _ = named(s.last.Manifest) // Helm has read this manifest before
	}
	if len(plan.bundled) > 0 && !slices.ContainsFunc(installed, func(o health.Object) bool { return !delivery.Protected(o) }) {
		return nil
	}
	return delivery.Fail(v1alpha1.ReasonRenderFailed,
		"the chart renders no objects with these values, so nothing was changed. Check the chart and the values; to remove the add-on, uninstall it")
}

// capabilities describes the cluster as it will be once the bundled CRDs are in.
func (s *session) capabilities(bundled kube.ResourceList) (*common.Capabilities, error) {
	server, err := s.cluster.discovery.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("ask the cluster for its version: %w", err)
	}
	apis, err := action.GetVersionSet(s.cluster.discovery)
	if err != nil {
		return nil, fmt.Errorf("ask the cluster for its APIs: %w", err)
	}
	for _, info := range bundled {
		if crd, ok := info.Object.(*unstructured.Unstructured); ok {
			for _, gvk := range servedKinds(crd) {
				apis = append(apis, gvk.GroupVersion().String(), gvk.GroupVersion().String()+"/"+gvk.Kind)
			}
		}
	}
	// Parsed, v1.29.0-gke.100 is compared as 1.29.0 and not as a pre-release of
	// it, by Helm's own check too. Templates still see what the server said.
	kubeVersion, err := common.ParseKubeVersion(server.GitVersion)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's version: %w", err)
	}
	kubeVersion.Major, kubeVersion.Minor = server.Major, server.Minor
	return &common.Capabilities{APIVersions: apis, KubeVersion: *kubeVersion, HelmVersion: common.DefaultCapabilities.HelmVersion}, nil
}
