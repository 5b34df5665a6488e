//go:build linux

package ocmbed

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/test/sandbox"
)

const (
	hubNamespace  = "open-cluster-management-hub"
	bootstrapName = "bootstrap"

	// These are in the bed's folder, until it stops.
	imagesFolder, podsFolder = "images", "pods"

	// Every port is free in a new network namespace, and the sandbox takes higher ones.
	conversionPort = 9443
	firstPort      = 8443

	patience = 2 * time.Minute
)

// Source is where OCM is. The paths are absolute.
type Source struct {
	// Bin holds its built programs, and Manifests is the folder of that name in its source.
	// For Start, Bin must also hold the klusterlet's chart.
	Bin, Manifests string
	// EarlierBin, if set, holds the klusterlet's programs and chart at an earlier version, on which the spokes then join.
	EarlierBin string
}

// Bed is OCM's own processes, in a sandbox.
type Bed struct {
	Source
	// Folder takes their logs and credentials.
	Folder string

	// The rest is set when they start.
	*sandbox.Sandbox
	Clients       map[string]client.WithWatch
	HubKubeconfig string
	// Releases are the versions of the klusterlet, the earliest first.
	Releases []*Release

	listeners atomic.Int32
	mu        sync.Mutex // guards stops
	stops     []func()
}

// Start is the StartOCM of a sandbox that has two spokes and leaves KlusterletPods alone.
// It starts OCM's hub, and has each spoke join through the klusterlet's operator.
func (b *Bed) Start(ctx context.Context, s *sandbox.Sandbox) (err error) {
	b.Sandbox, b.Clients = s, map[string]client.WithWatch{}
	for _, name := range append(b.Clusters(), sandbox.Hub) {
		if b.Clients[name], err = sandbox.NewClient(b.Config(name)); err != nil {
			return err
		}
	}
	for _, bin := range slices.DeleteFunc([]string{b.EarlierBin, b.Bin}, func(bin string) bool { return bin == "" }) {
		release, err := b.loadRelease(bin)
		if err != nil {
			return err
		}
		b.Releases = append(b.Releases, release)
	}
	if err := b.StartHub(ctx, b.Config(sandbox.Hub)); err != nil {
		return fmt.Errorf("start OCM's hub: %w", err)
	}
	if err := b.control("registration", "registration", "controller",
		"--feature-gates=ManagedClusterAutoApproval=true", "--auto-approved-csr-users=system:serviceaccount:"+hubNamespace+":"+bootstrapName); err != nil {
		return err
	}
	bootstrap, err := b.bootstrapKubeconfig(ctx)
	if err != nil {
		return fmt.Errorf("create the bootstrap account: %w", err)
	}
	if err := errors.Join(b.startKubelet(JoinedByClusteradm), b.joinAsClusteradm(ctx, b.Releases[0], JoinedByClusteradm, bootstrap)); err != nil {
		return fmt.Errorf("install the klusterlet of %s: %w", JoinedByClusteradm, err)
	}
	if err := errors.Join(b.startKubelet(JoinedByHelm), b.joinWithHelm(ctx, b.Releases[0], JoinedByHelm, bootstrap)); err != nil {
		return fmt.Errorf("install the klusterlet of %s: %w", JoinedByHelm, err)
	}
	for _, name := range b.Clusters() {
		if err := Poll(ctx, func() error { return b.joined(ctx, name) }); err != nil {
			return fmt.Errorf("wait for %s to join: %w", name, err)
		}
	}
	return nil
}

// StopOCM ends OCM's processes, and leaves the sandbox.
func (b *Bed) StopOCM() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, stop := range b.stops {
		stop()
	}
	// The logs of a failed run are kept, and these are too large to keep with them.
	_ = os.RemoveAll(filepath.Join(b.Folder, imagesFolder))
}

func (b *Bed) onStop(stop func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stops = append(b.stops, stop)
}

// nextPort returns one that nothing else in the bed has.
func (b *Bed) nextPort() int { return firstPort + int(b.listeners.Add(1)) }

// StartHub starts what delivers add-ons: the conversion webhook, the add-on manager
// with the given flags, and the Placements' controller.
func (b *Bed) StartHub(ctx context.Context, config *rest.Config, managerFlags ...string) (err error) {
	if b.HubKubeconfig, err = b.saveKubeconfig(sandbox.Hub, config); err != nil {
		return err
	}
	hub, err := sandbox.NewClient(config)
	if err != nil {
		return err
	}
	conversion, err := b.startConversion(ctx)
	if err != nil {
		return err
	}
	if err := b.installHub(ctx, hub, conversion); err != nil {
		return err
	}
	return errors.Join(
		b.control("addon-manager", "addon", append([]string{"manager"}, managerFlags...)...),
		b.control("placement", "placement", "controller"),
	)
}

// startConversion starts the webhook that serves the add-on kinds in two versions.
func (b *Bed) startConversion(ctx context.Context) (*apiextensionsv1.WebhookClientConfig, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.WriteFile(filepath.Join(b.Folder, "tls.crt"), chain, 0o600), os.WriteFile(filepath.Join(b.Folder, "tls.key"), key, 0o600)); err != nil {
		return nil, err
	}
	if _, err := b.Spawn("conversion", filepath.Join(b.Bin, "addon"),
		"webhook-server", "--port="+strconv.Itoa(conversionPort), "--certdir="+b.Folder, "--metrics-port=0", "--health-probe-port=0"); err != nil {
		return nil, err
	}
	roots, err := cert.NewPoolFromBytes(chain)
	if err != nil {
		return nil, err
	}
	address := "127.0.0.1:" + strconv.Itoa(conversionPort)
	return &apiextensionsv1.WebhookClientConfig{URL: new("https://" + address + "/convert"), CABundle: chain}, Poll(ctx, func() error {
		connection, err := (&tls.Dialer{Config: &tls.Config{RootCAs: roots}}).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// placeholder matches a line that OCM's operator would fill in.
var placeholder = regexp.MustCompile(`(?m)^.*\{\{ \..*$`)

// installHub gives the hub its namespace, and OCM's CRDs in place of the sandbox's.
func (b *Bed) installHub(ctx context.Context, c client.Client, conversion *apiextensionsv1.WebhookClientConfig) error {
	const folder = "cluster-manager/hub/crds"
	if err := c.Create(ctx, &corev1.Namespace{ObjectMeta: named("", hubNamespace)}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(b.Manifests, folder, "*.open-cluster-management.io_*.crd.yaml"))
	if err != nil || len(files) == 0 {
		return errors.Join(fmt.Errorf("OCM_MANIFESTS has no CRDs in %s: give the manifests folder of OCM's source", folder), err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(placeholder.ReplaceAll(data, nil), &crd); err != nil {
			return fmt.Errorf("read %s: %w", file, err)
		}
		if crd.Spec.Conversion != nil && crd.Spec.Conversion.Webhook != nil {
			crd.Spec.Conversion.Webhook.ClientConfig = conversion
		}
		if err := Poll(ctx, func() error { return replaceCRD(ctx, c, &crd) }); err != nil {
			return fmt.Errorf("install %s: %w", crd.Name, err)
		}
	}
	return nil
}

func replaceCRD(ctx context.Context, c client.Client, crd *apiextensionsv1.CustomResourceDefinition) error {
	var old apiextensionsv1.CustomResourceDefinition
	if err := c.Get(ctx, client.ObjectKeyFromObject(crd), &old); client.IgnoreNotFound(err) != nil {
		return err
	} else if err != nil {
		return c.Create(ctx, crd)
	}
	old.Spec = crd.Spec
	return c.Update(ctx, &old)
}

// bootstrapKubeconfig returns the credentials with which a klusterlet asks to join.
func (b *Bed) bootstrapKubeconfig(ctx context.Context) (string, error) {
	c, account := b.Clients[sandbox.Hub], &corev1.ServiceAccount{ObjectMeta: named(hubNamespace, bootstrapName)}
	var token authenticationv1.TokenRequest
	if err := errors.Join(
		c.Create(ctx, account),
		c.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: named("", bootstrapName), Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{"certificates.k8s.io", clusterv1.GroupName},
			Resources: []string{"certificatesigningrequests", "managedclusters"},
			Verbs:     []string{"create", "get", "list", "watch", "update"},
		}}}),
		c.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: named("", bootstrapName),
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: bootstrapName},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: hubNamespace, Name: bootstrapName}},
		}),
		c.SubResource("token").Create(ctx, account, &token),
	); err != nil {
		return "", err
	}
	config := rest.AnonymousClientConfig(b.Config(sandbox.Hub))
	_, port := hostAndPort(config)
	config.Host, config.BearerToken = "https://"+hubHost+":"+port, token.Status.Token
	return b.saveKubeconfig(bootstrapName, config)
}

func hostAndPort(config *rest.Config) (host, port string) {
	host, port, _ = strings.Cut(strings.TrimPrefix(config.Host, "https://"), ":")
	return host, port
}

// joined returns nil once the klusterlet itself has called its cluster available.
func (b *Bed) joined(ctx context.Context, name string) error {
	var cluster clusterv1.ManagedCluster
	if err := b.Clients[sandbox.Hub].Get(ctx, client.ObjectKey{Name: name}, &cluster); err != nil {
		return err
	}
	if len(cluster.Status.Capacity) == 0 || !meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ManagedClusterConditionAvailable) {
		return fmt.Errorf("the klusterlet has not reported: %v", cluster.Status.Conditions)
	}
	return nil
}

// control starts one of the controllers of OCM's hub.
func (b *Bed) control(logName, program string, args ...string) error {
	_, err := b.Spawn(logName, filepath.Join(b.Bin, program), append(args,
		"--kubeconfig="+b.HubKubeconfig, "--namespace="+hubNamespace, "--disable-leader-election", "--listen=127.0.0.1:"+strconv.Itoa(b.nextPort()))...)
	return err
}

func (b *Bed) saveKubeconfig(name string, config *rest.Config) (path string, err error) {
	path = filepath.Join(b.Folder, name+".kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

// Poll waits until check passes, and otherwise returns its last error.
func Poll(ctx context.Context, check func() error) (last error) {
	if wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}) != nil {
		return fmt.Errorf("after %s: %w", patience, last)
	}
	return nil
}
