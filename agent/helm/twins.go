package helm

import (
	"context"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/redact"
	"github.com/pinion-fleet/pinion/internal/patch"
	"github.com/pinion-fleet/pinion/internal/values"
)

// Twins renders a step's chart and the installed one again, with other secrets.
func (d *Delivery) Twins(ctx context.Context, step delivery.Step, disguised delivery.Disguised) (delivery.Twins, error) {
	archive, err := d.charts.get(ctx, step.Order)
	if err != nil {
		return delivery.Twins{}, err
	}
	next, err := loadChart(archive, step.Order.Version)
	if err != nil {
		return delivery.Twins{}, err
	}
	s, err := d.preview(ctx, step)
	if err != nil {
		return delivery.Twins{}, err
	}
	last := s.last
	var twins delivery.Twins
	twins.Next, twins.NextError = s.twin(next, disguised.Next, patch.SetOf(step.Order), s.nextRelease())
	if last == nil || disguised.Installed == nil {
		return twins, nil
	}

	// Helm stores a chart without its subcharts, so the archive is the better source.
	installed := last.Chart
	if disguised.InstalledDigest != "" {
		order := step.Order.DeepCopy()
		order.Version, order.Helm.Digest = chartVersion(last), disguised.InstalledDigest
		if archive, err := d.charts.get(ctx, order); err == nil {
			if whole, err := loadChart(archive, order.Version); err == nil {
				installed = whole
			}
		}
	}
	twins.Installed, _ = s.twin(installed, disguised.Installed, patchesIn(last), s.release(last.Version, last.Version > 1))
	return twins, nil
}

// twin renders a chart with disguised values. If that fails it returns no objects, so every field counts as secret. If a
// template's own check refuses the values, it returns that complaint and renders past it.
func (s *session) twin(chart *chartv2.Chart, disguised values.Values, set patch.Set, release common.ReleaseOptions) (objects []*unstructured.Unstructured, complaint string) {
	patcher := patch.NewPatcher(set)
	if _, err := s.unpack(chart, disguised, patcher); err != nil {
		return nil, ""
	}
	options := rendering{release: release, see: disguiseSecret}
	files, _, err := s.renderFiles(chart, disguised, options)
	if err != nil {
		complaint, options.lenient = err.Error(), true
		files, _, err = s.renderFiles(chart, disguised, options)
	}
	if err == nil && s.patchFiles(files, patcher) == nil {
		manifest, _, _ := manifestOf(files) // what cannot be sorted cannot be decoded either
		objects, _ = s.decode(manifest)
	}
	return objects, complaint
}

// disguiseSecret gives a Secret other content.
func disguiseSecret(secret *unstructured.Unstructured) {
	for field, text := range kubeobj.SecretData(secret) {
		kubeobj.SetSecretData(secret, field, redact.Disguise(text))
	}
}
