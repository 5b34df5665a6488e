//go:build linux

package ocmbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// OperatorNamespace holds the klusterlet's operator, and AgentNamespace its agents.
const (
	OperatorNamespace = "open-cluster-management"
	AgentNamespace    = "open-cluster-management-agent"
)

// The spokes of a bed, which join in the two usual ways.
const (
	// JoinedByClusteradm has no Helm release, and runs a registration agent and a work agent.
	JoinedByClusteradm = "edge-1"
	// JoinedByHelm has the release klusterlet, and runs one agent that does both.
	JoinedByHelm = "edge-2"
)

// clusteradmValues are those that `clusteradm join` renders the chart with. Its feature gates are a sample.
const clusteradmValues = `
images: {imageCredentials: {createImageCredentials: true}}
klusterlet:
  mode: Default
  namespace: ` + AgentNamespace + `
  externalServerURLs: [{url: ""}]
  registrationConfiguration:
    clientCertExpirationSeconds: 31536000
    featureGates: [{feature: AddonManagement, mode: Enable}, {feature: ClusterClaim, mode: Enable}]
    registrationDriver: {}
    bootstrapKubeConfigs: {}
`

// klusterletValues adds a cluster's own values to some others. The operator would have
// feedback polled every minute or two, which is too slow for a suite.
func klusterletValues(others, cluster, bootstrap string) (common.Values, error) {
	kubeconfig, err := os.ReadFile(bootstrap)
	if err != nil {
		return nil, err
	}
	own, ownErr := common.ReadValues(fmt.Appendf(nil,
		"{bootstrapHubKubeConfig: %q, klusterlet: {clusterName: %q, workConfiguration: {statusSyncInterval: 10s}}}", kubeconfig, cluster))
	base, baseErr := common.ReadValues([]byte(others))
	return chartutil.CoalesceTables(own, base), errors.Join(ownErr, baseErr)
}

// joinAsClusteradm does what `clusteradm join` does: it renders the chart, and applies the result as kubectl would.
func (b *Bed) joinAsClusteradm(ctx context.Context, r *Release, cluster, bootstrap string) error {
	values, err := klusterletValues(clusteradmValues, cluster, bootstrap)
	if err != nil {
		return err
	}
	input, err := chartutil.ToRenderValues(r.chart, values, common.ReleaseOptions{Name: r.chart.Name(), Namespace: OperatorNamespace}, nil)
	if err != nil {
		return err
	}
	files, err := engine.Render(r.chart, input)
	if err != nil {
		return err
	}
	var documents []string
	for _, crd := range r.chart.CRDObjects() {
		documents = append(documents, string(crd.File.Data))
	}
	for _, text := range files {
		documents = append(documents, text)
	}
	if err := b.Clients[cluster].Create(ctx, &corev1.Namespace{ObjectMeta: named("", OperatorNamespace)}); err != nil {
		return err
	}
	// What needs the CRD or the agents' namespace succeeds on a later try.
	return Poll(ctx, func() error {
		cmd := b.Command(ctx, "kubectl", "--context", cluster, "apply", "--field-manager=clusteradm", "--validate=false", "-f", "-")
		cmd.Stdin = strings.NewReader(strings.Join(documents, "\n---\n"))
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	})
}

// joinWithHelm is `helm install klusterlet --create-namespace`.
func (b *Bed) joinWithHelm(ctx context.Context, r *Release, cluster, bootstrap string) error {
	values, err := klusterletValues("", cluster, bootstrap)
	if err != nil {
		return err
	}
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig, flags.Context, flags.Namespace = new(b.Kubeconfig()), &cluster, new(OperatorNamespace)
	flags.CacheDir = new(filepath.Join(b.Folder, "helm-cache"))
	kube.ManagedFieldsManager = "helm" // the default is the name of this program
	config := action.NewConfiguration()
	if err := config.Init(flags, OperatorNamespace, "secret"); err != nil {
		return err
	}
	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace, install.CreateNamespace = r.chart.Name(), OperatorNamespace, true
	install.WaitStrategy, install.Timeout = kube.HookOnlyStrategy, patience
	_, err = install.RunWithContext(ctx, r.chart, values)
	return err
}
