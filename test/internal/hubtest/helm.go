package hubtest

import (
	"testing"

	"helm.sh/helm/v4/pkg/action"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/kube"

	"github.com/pinion-fleet/pinion/deploy"
	"github.com/pinion-fleet/pinion/internal/buildinfo"
)

// Chart returns Pinion's chart.
func Chart(t *testing.T) *chartv2.Chart {
	t.Helper()
	chart, err := deploy.Chart(buildinfo.Version)
	Must(t, err)
	return chart
}

// Install is `helm install`.
func (c *Cluster) Install(t *testing.T, values map[string]any) error {
	install := action.NewInstall(c.helm(t))
	install.ReleaseName, install.Namespace = deploy.ReleaseName, c.Namespace
	install.WaitStrategy, install.Timeout = kube.HookOnlyStrategy, patience
	_, err := install.RunWithContext(t.Context(), Chart(t), values)
	return err
}

// Upgrade is `helm upgrade`.
func (c *Cluster) Upgrade(t *testing.T, chart *chartv2.Chart, values map[string]any) error {
	upgrade := action.NewUpgrade(c.helm(t))
	upgrade.Namespace = c.Namespace
	upgrade.WaitStrategy, upgrade.Timeout = kube.HookOnlyStrategy, patience
	_, err := upgrade.RunWithContext(t.Context(), deploy.ReleaseName, chart, values)
	return err
}

// Uninstall is `helm uninstall`.
func (c *Cluster) Uninstall(t *testing.T) error {
	uninstall := action.NewUninstall(c.helm(t))
	uninstall.WaitStrategy, uninstall.Timeout, uninstall.DeletionPropagation = kube.HookOnlyStrategy, patience, "background"
	_, err := uninstall.Run(deploy.ReleaseName)
	return err
}

func (c *Cluster) helm(t *testing.T) *action.Configuration {
	t.Helper()
	config := action.NewConfiguration()
	Must(t, config.Init(c.flags(t), c.Namespace, "secret"))
	return config
}
