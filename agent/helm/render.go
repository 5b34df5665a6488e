package helm

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/patch"
	"github.com/pinion-fleet/pinion/internal/values"
)

// maxManifestBytes bounds what a chart's templates may render.
const maxManifestBytes = 32 << 20

const notesFile = "NOTES.txt"

// rendered is what a chart would install.
type rendered struct {
	// manifest holds the templates' objects, without hooks.
	manifest string
	objects  []kubeobj.Ref
	hooks    []*releasev1.Hook
	// bundled is the content of the crds folders.
	bundled []*unstructured.Unstructured
	// patches says what each of the order's patches has come to. All of the above is patched.
	patches []patch.Outcome
	// chart is unpacked, and unpatched is what its templates have rendered, by file.
	chart     *chartv2.Chart
	unpatched map[string]string
}

// render does what Helm will do, but changes nothing.
func (s *session) render(archive []byte) (*rendered, error) {
	chart, err := loadChart(archive, s.version)
	if err != nil {
		return nil, err
	}
	output := &rendered{chart: chart}
	set := patch.SetOf(s.step.Order)
	patcher := patch.NewPatcher(set)
	if output.bundled, err = s.unpack(chart, s.step.Values, patcher); err != nil {
		return nil, err
	}
	kubeVersion := s.config.Capabilities.KubeVersion.Version
	if want := chart.Metadata.KubeVersion; want != "" && !chartutil.IsCompatibleRange(want, s.config.Capabilities.KubeVersion.String()) {
		return nil, renderFailed(fmt.Errorf("the chart needs Kubernetes %s, and this cluster has %s", want, kubeVersion))
	}
	if err := s.validate(chart); err != nil {
		return nil, err
	}
	var files map[string]string
	if files, s.numbers, err = s.renderFiles(chart, s.step.Values, rendering{release: s.nextRelease(), see: s.step.LookedUp}); err != nil {
		return nil, renderFailed(err)
	}
	notes := files[path.Join(chart.Name(), "templates", notesFile)]
	output.unpatched = maps.Clone(files)
	if err := s.patchFiles(files, patcher); err != nil {
		return nil, renderFailed(err)
	}
	output.patches = patcher.Outcomes()
	notePatches(chart, set)
	if output.manifest, output.hooks, err = manifestOf(files); err != nil {
		return nil, renderFailed(err)
	}
	if output.objects, err = refsIn(output.manifest); err != nil {
		return nil, renderFailed(err)
	}
	if err := s.refuseEmpty(output); err != nil {
		return nil, err
	}
	return output, refuseOversized(&releasev1.Release{
		Chart: chart, Config: s.step.Values, Manifest: output.manifest, Hooks: output.hooks, Info: &releasev1.Info{Notes: notes},
	})
}

// unpack settles a chart's subcharts, and returns its bundled CRDs, patched. Templates then see the cluster as if it had those.
func (s *session) unpack(chart *chartv2.Chart, v values.Values, patcher *patch.Patcher) (bundled []*unstructured.Unstructured, err error) {
	if err := chartutil.ProcessDependencies(chart, common.Values(v)); err != nil {
		return nil, renderFailed(err)
	}
	if s.bundled, err = s.bundledIn(chart); err != nil {
		return nil, renderFailed(err)
	}
	if s.bundled, err = s.patchObjects(s.bundled, patcher); err != nil {
		return nil, err
	}
	s.bundledRefs = sets.New(refsOf(s.bundled)...)
	s.config.Capabilities, err = s.capabilities(s.bundled)
	return s.bundled, err
}

func (s *session) bundledIn(chart *chartv2.Chart) ([]*unstructured.Unstructured, error) {
	var files []*releasev1.Hook
	for _, file := range chart.CRDObjects() {
		files = append(files, &releasev1.Hook{Path: file.Filename, Manifest: string(file.File.Data)})
	}
	return s.decode("", files...)
}

// validate checks the step's values against the schemas of an unpacked chart.
func (s *session) validate(chart *chartv2.Chart) error {
	if s.options().SkipSchemaValidation {
		return nil
	}
	complete, err := util.CoalesceValues(chart, s.step.Values.Typed(values.AllAsIntegers))
	if err != nil {
		return renderFailed(err)
	}
	if err := util.ValidateAgainstSchema(chart, complete); err != nil {
		return delivery.Fail(v1alpha1.ReasonRenderFailed, "the values do not pass the chart's schema: %s. Mend them or, if the schema is at fault, "+
			"set helm.skipSchemaValidation in the AddOnRelease", strings.TrimSpace(err.Error()))
	}
	return nil
}

// rendering is one way to run a chart's templates.
type rendering struct {
	release common.ReleaseOptions
	// see is given each Secret that a template looks up, before the template is. It may be nil.
	see func(secret *unstructured.Unstructured)
	// lenient goes on past a template's own checks of its values.
	lenient bool
}

// renderFiles runs the templates of an unpacked chart, with the first typing of numbers that suits them.
func (s *session) renderFiles(chart *chartv2.Chart, v values.Values, how rendering) (map[string]string, numbers, error) {
	funcs := maps.Clone(numberFuncs)
	funcs["lookup"] = s.lookupFunc(how.see)
	return withSuitableNumbers(chart, v, func(given values.Values) (map[string]string, error) {
		scope, err := util.ToRenderValuesWithSchemaValidation(chart, given, how.release, s.config.Capabilities, true)
		if err != nil {
			return nil, err
		}
		return engine.Engine{LintMode: how.lenient, CustomTemplateFuncs: funcs}.RenderWithContext(s.ctx, chart, scope)
	})
}

// lookupFunc returns the templates' lookup. Helm renders after it has applied the bundled
// CRDs, and this rendering comes before, so it answers for those that are not there yet.
func (s *session) lookupFunc(see func(secret *unstructured.Unstructured)) func(apiVersion, kind, namespace, name string) (map[string]any, error) {
	find := engine.NewLookupFunction(s.cluster.config)
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := find(apiVersion, kind, namespace, name)
		items, isList := found["items"].([]any)
		for _, crd := range s.bundled {
			same := func(item any) bool {
				object, _ := item.(map[string]any)
				return (&unstructured.Unstructured{Object: object}).GetName() == crd.GetName()
			}
			switch {
			case err != nil && !kubeobj.IsTransient(err) && slices.Contains(servedKinds(crd), schema.FromAPIVersionAndKind(apiVersion, kind)):
				return map[string]any{}, nil
			case err != nil || kind != crd.GetKind():
			case len(found) == 0 && name == crd.GetName():
				return crd.DeepCopy().Object, nil
			case isList && !slices.ContainsFunc(items, same):
				items = append(items, crd.DeepCopy().Object)
				found["items"] = items
			}
		}
		if err != nil || kind != kubeobj.SecretKind || see == nil {
			return found, err
		}
		if !isList {
			items = []any{found}
		}
		for _, item := range items {
			object, _ := item.(map[string]any)
			see(&unstructured.Unstructured{Object: object})
		}
		return found, nil
	}
}

func (s *session) release(revision int, upgrade bool) common.ReleaseOptions {
	return common.ReleaseOptions{Name: s.step.At.ReleaseName, Namespace: s.step.At.Namespace, Revision: revision, IsUpgrade: upgrade, IsInstall: !upgrade}
}

func (s *session) nextRelease() common.ReleaseOptions {
	if s.operation == upgrading {
		return s.release(s.last.Version+1, true)
	}
	return s.release(1, false)
}

func renderFailed(err error) error {
	if kubeobj.IsTransient(err) {
		return err
	}
	return delivery.Fail(v1alpha1.ReasonRenderFailed, "%v", err)
}

// keepManifests takes the notes out of rendered files, and refuses the rest if it is too large to parse.
func keepManifests(files map[string]string) error {
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, notesFile) })
	size := 0
	for _, content := range files {
		size += len(content)
	}
	if size > maxManifestBytes {
		return fmt.Errorf("the chart renders %d MiB, over the limit of %d MiB: split it into several add-ons", size>>20, maxManifestBytes>>20)
	}
	return nil
}

func manifestOf(files map[string]string) (string, []*releasev1.Hook, error) {
	if err := keepManifests(files); err != nil {
		return "", nil, err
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
func (s *session) refuseEmpty(output *rendered) error {
	if len(output.objects) > 0 {
		return nil
	}
	var installed []kubeobj.Ref
	if s.last != nil {
		installed, _ = refsIn(s.last.Manifest) // Helm has read this manifest before
	}
	if len(output.bundled) > 0 && !slices.ContainsFunc(installed, func(o kubeobj.Ref) bool { return !o.Protected() }) {
		return nil
	}
	return delivery.Fail(v1alpha1.ReasonRenderFailed,
		"the chart renders no objects with these values, so nothing was changed. Check the chart and the values; to remove the add-on, uninstall it")
}

// capabilities describes the cluster as it will be once the bundled CRDs are in.
func (s *session) capabilities(bundled []*unstructured.Unstructured) (*common.Capabilities, error) {
	server, err := s.cluster.discovery.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("ask the cluster for its version: %w", err)
	}
	apis, err := action.GetVersionSet(s.cluster.discovery)
	if err != nil {
		return nil, fmt.Errorf("ask the cluster for its APIs: %w", err)
	}
	for _, crd := range bundled {
		for _, gvk := range servedKinds(crd) {
			apis = append(apis, gvk.GroupVersion().String(), gvk.GroupVersion().String()+"/"+gvk.Kind)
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
