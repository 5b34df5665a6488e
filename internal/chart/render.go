package chart

import (
	"context"
	"maps"
	"path"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
)

// Render runs a chart's templates with no cluster, as for an install or an upgrade, and returns their
// manifests, hooks included. It changes the chart. Nothing bounds what the templates use.
func Render(ctx context.Context, loaded *chartv2.Chart, given values.Values, at v1alpha1.Location, operation v1alpha1.Operation) ([]string, error) {
	if err := chartutil.ProcessDependencies(loaded, common.Values(given)); err != nil {
		return nil, err
	}
	install := operation == v1alpha1.OperationInstall
	release := common.ReleaseOptions{Name: at.ReleaseName, Namespace: at.Namespace, Revision: 1, IsInstall: install, IsUpgrade: !install}
	// A schema may refer to any address, so it is not read.
	scope, err := util.ToRenderValuesWithSchemaValidation(loaded, given.Rounded(), release, common.DefaultCapabilities, true)
	if err != nil {
		return nil, err
	}
	// LintMode goes on past the required values that only a pin gives.
	files, err := engine.Engine{LintMode: true}.RenderWithContext(ctx, loaded, scope)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return path.Base(name) == "NOTES.txt" })
	return slices.Collect(maps.Values(files)), nil
}
