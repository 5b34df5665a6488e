package helm

import (
	"context"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/redact"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
)

// Twins renders a step's chart and the installed one again, with other secrets.
func (d *Delivery) Twins(ctx context.Context, step delivery.Step, disguised delivery.Disguised) (delivery.Twins, error) {
	archive, err := d.charts.get(ctx, step.Order)
	if err != nil {
		return delivery.Twins{}, err
	}
	next, err := load(archive, step.Order.Version)
	if err != nil {
		return delivery.Twins{}, err
	}
	h, last, err := d.latest(ctx, step.At)
	if err != nil || last == nil {
		return delivery.Twins{}, err
	}
	s := d.open(ctx, step, step.Order.Version, h, last)

	// Helm stores a chart without its subcharts, so the archive is the better source.
	installed := last.Chart
	if disguised.InstalledDigest != "" {
		order := step.Order.DeepCopy()
		order.Version, order.Helm.Digest = v1alpha1.Version(last.Chart.Metadata.Version), disguised.InstalledDigest
		if archive, err := d.charts.get(ctx, order); err == nil {
			if whole, err := load(archive, order.Version); err == nil {
				installed = whole
			}
		}
	}
	return delivery.Twins{
		Next:      s.twin(next, disguised.Next, s.nextRelease(h.everDeployed())),
		Installed: s.twin(installed, disguised.Installed, s.release(last.Version, last.Version > 1)),
	}, nil
}

// twin returns nothing for a chart that cannot do with disguised values. No field then counts as free of them.
func (s *session) twin(chart *chartv2.Chart, disguised values.Values, release common.ReleaseOptions) []*unstructured.Unstructured {
	if _, err := s.unpack(chart, disguised); err != nil {
		return nil
	}
	scope, err := s.scope(chart, disguised, release, false)
	if err != nil {
		return nil
	}
	// In this mode a template's own checks of its values do not stop it.
	renderer := engine.Engine{LintMode: true, CustomTemplateFuncs: s.lookingUp(disguiseSecret)}
	files, err := renderer.RenderWithContext(s.ctx, chart, scope)
	if err != nil {
		return nil
	}
	manifest, _, err := manifestOf(files)
	if err != nil {
		return nil
	}
	objects, _ := s.decode(manifest)
	return objects
}

// disguiseSecret gives a Secret other content.
func disguiseSecret(secret *unstructured.Unstructured) {
	for field, text := range delivery.SecretData(secret) {
		setSecretData(secret, field, redact.Disguise(text))
	}
}
