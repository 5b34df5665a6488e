package scale

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent"
	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/keyring"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

const (
	// writers is how many write at once, wherever this package writes in bulk.
	writers = 16
	// defaultHeartbeat is the agent's own.
	defaultHeartbeat = 30 * time.Second
	// leaseGap is the least mean time between two renewals in the whole fleet. Two cores cannot bear 10,000 agents at the default.
	leaseGap = 9 * time.Millisecond
)

// Fleet is a hub and its simulated clusters.
type Fleet struct {
	*sandbox.Sandbox
	// Client has every right. Like the hub and the agents, it has a token, which costs the API server less than a certificate.
	Client client.WithWatch
	// Clusters are those that have joined.
	Clusters []string

	admin *rest.Config
	// life ends with Stop, and with it the agents.
	life   context.Context
	end    context.CancelFunc
	agents sync.WaitGroup
}

// Start starts a hub with no clusters. beside, which may be nil, starts what is to
// run there before Pinion does, and is given Client's credentials.
func Start(ctx context.Context, options sandbox.Options, beside func(context.Context, *rest.Config) error) (*Fleet, error) {
	f := &Fleet{}
	f.life, f.end = context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))
	options.ForMeasuring = true
	options.StartOCM = func(ctx context.Context, s *sandbox.Sandbox) (err error) {
		f.Sandbox = s
		if f.Client, err = sandbox.NewClient(s.Config(sandbox.Hub)); err != nil {
			return err
		}
		if f.admin, err = f.Account(ctx, "fleet-admin", "cluster-admin"); err != nil {
			return err
		}
		if f.Client, err = sandbox.NewClient(f.admin); err != nil || beside == nil {
			return err
		}
		return beside(ctx, f.admin)
	}
	if _, err := sandbox.Start(ctx, options); err != nil {
		f.end()
		return nil, err
	}
	return f, nil
}

// Stop ends the agents and the hub.
func (f *Fleet) Stop() error {
	f.end()
	f.agents.Wait()
	return f.Sandbox.Stop()
}

// Account creates a ServiceAccount that has a ClusterRole, and returns its credentials.
func (f *Fleet) Account(ctx context.Context, name, role string) (*rest.Config, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	if err := errors.Join(
		f.Client.Create(ctx, account),
		f.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: name}},
		}),
		f.Client.SubResource("token").Create(ctx, account, token),
	); err != nil {
		return nil, fmt.Errorf("create the account %s: %w", name, err)
	}
	config := rest.AnonymousClientConfig(f.Config(sandbox.Hub))
	config.BearerToken, config.UserAgent = token.Status.Token, name
	return config, nil
}

// Each does something for each number below n, sixteen at a time, until one fails.
func Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// Join leaves on the hub what the registration of so many clusters would. Their names begin with prefix.
func (f *Fleet) Join(ctx context.Context, prefix string, clusters int) error {
	f.Clusters = make([]string, clusters)
	return Each(ctx, clusters, func(ctx context.Context, i int) error {
		f.Clusters[i] = fmt.Sprintf("%s%05d", prefix, i)
		return sandbox.Register(ctx, f.Client, f.Clusters[i], "v1.34.3")
	})
}

// Heartbeat is the time between one agent's renewals: the default for up to 3,333 clusters, and 90 s for 10,000.
// It stays well below the three minutes after which the hub calls an agent silent.
func (f *Fleet) Heartbeat() time.Duration {
	return min(max(defaultHeartbeat, time.Duration(len(f.Clusters))*leaseGap), 2*time.Minute)
}

// StartAgents gives each cluster an agent, one after another. Over whole heartbeats, that spreads their Leases' writes evenly.
func (f *Fleet) StartAgents(ctx context.Context, over time.Duration) error {
	config, err := f.Account(ctx, v1alpha1.AgentName, "pinion:agent")
	if err != nil {
		return err
	}
	hub, err := agent.NewHubClient(config)
	if err != nil {
		return err
	}
	// With no workloads to watch, it makes no request.
	monitor, err := health.NewMonitor(&rest.Config{Host: "127.0.0.1:0"})
	if err != nil {
		return err
	}
	pace := time.NewTicker(over / time.Duration(len(f.Clusters)))
	defer pace.Stop()
	for _, name := range f.Clusters {
		select {
		case <-pace.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		cluster := agent.Cluster{Client: &emptyCluster{}, Monitor: monitor, Charts: &instantCharts{releases: map[v1alpha1.Location][]delivery.Installed{}}}
		cluster.Keys = keyring.New(cluster.Client, v1alpha1.DefaultNamespace)
		f.agents.Go(func() {
			agent.Serve(f.life, cluster, hub, agent.Options{Cluster: name, Namespace: v1alpha1.DefaultNamespace, Release: v1alpha1.Version(buildinfo.Version), Heartbeat: f.Heartbeat()})
		})
	}
	return nil
}
