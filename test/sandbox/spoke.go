package sandbox

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/pinion-fleet/pinion/test/sandbox/assets"
	"github.com/pinion-fleet/pinion/test/sandbox/internal/klusterlet"
	"github.com/pinion-fleet/pinion/test/sandbox/internal/network"
	"github.com/pinion-fleet/pinion/test/sandbox/internal/simulate"
)

// spokeControllers are those that workloads depend on. The ones that tend real
// nodes, disks and clouds are left out.
var spokeControllers = []string{
	"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "cronjob",
	"disruption", "ttl-after-finished", "podgc", "garbagecollector", "namespace", "resourcequota",
	"serviceaccount", "serviceaccount-token", "root-ca-cert-publisher", "clusterrole-aggregation",
	"endpoint", "endpointslice", "persistentvolume-binder", "pvc-protection", "pv-protection", "ephemeral-volume",
}

// spoke is a managed cluster and its link to the hub.
type spoke struct {
	*cluster
	link  *network.Link
	agent *program
	// agentHub stands for an agent where none registers, in a sandbox without Pinion.
	agentHub *rest.Config
	driver   klusterlet.Driver
	version  string // of Kubernetes, known once started
}

// addSpoke prepares the next spoke. The first, third and so on register their agent with a certificate, the others with a token.
func (s *Sandbox) addSpoke(name string) (*spoke, error) {
	driver := klusterlet.CSR
	if len(s.allSpokes())%2 == 1 {
		driver = klusterlet.Token
	}
	c, err := s.newCluster(name)
	if err != nil {
		return nil, err
	}
	port, err := s.reservePort()
	if err != nil {
		return nil, err
	}
	agentHub, err := s.hub.userConfig(port, agentGroup(name)+":agent:sandbox", agentGroup(name))
	if err != nil {
		return nil, err
	}
	link := network.NewLink(port.Address(), s.hub.port.Address())
	s.onStop(func() error { link.Cut(); return nil })
	sp := &spoke{cluster: c, link: link, agentHub: agentHub, driver: driver}
	sp.agent = &program{newProbe: func(ctx context.Context) (probe, error) { return s.leaseProbe(ctx, sp) }}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spokes = append(s.spokes, sp)
	return sp, link.Mend()
}

// connect makes a spoke that has started one of the hub's clusters.
func (s *Sandbox) connect(ctx context.Context, sp *spoke, labels map[string]string) error {
	if err := s.register(ctx, sp, labels); err != nil {
		return fmt.Errorf("register %s with the hub: %w", sp.name, err)
	}
	if err := s.startKlusterlet(sp); err != nil {
		return fmt.Errorf("start the klusterlet of %s: %w", sp.name, err)
	}
	return nil
}

// startSpoke returns when the spoke has been seen to run a pod.
func (s *Sandbox) startSpoke(ctx context.Context, sp *spoke) error {
	if _, err := s.startAPIServer(ctx, sp.cluster); err != nil {
		return err
	}
	scheduler, err := s.spawnComponent(sp.cluster, assets.Scheduler, append([]string{"--kubeconfig=" + sp.kubeconfig}, componentFlags...)...)
	if err != nil {
		return err
	}
	version, err := sp.client.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("read the version of %s: %w", sp.name, err)
	}
	sp.version = version.GitVersion
	if err := s.startSimulation(sp); err != nil {
		return fmt.Errorf("set up %s: %w", sp.name, err)
	}
	if err := s.startControllers(ctx, sp.cluster, spokeControllers,
		"--root-ca-file="+sp.authorityFiles.Cert,
		"--service-account-private-key-file="+sp.servingFiles.Key,
		"--flex-volume-plugin-dir="+s.dir.state(sp.name, "volume-plugins"), // the default is a system folder, which it creates
	); err != nil {
		return err
	}
	return sp.runCanary(ctx, scheduler)
}

func (s *Sandbox) startSimulation(sp *spoke) error {
	log, err := s.openLog(sp.name + "-nodes")
	if err != nil {
		return err
	}
	ctx := logr.NewContext(s.life, logr.FromSlogHandler(slog.NewTextHandler(log, nil)))
	kubeletPort, err := s.serveLogs(sp)
	if err != nil {
		return err
	}
	if err := simulate.StartNodes(ctx, sp.client, s.opts.Nodes, kubeletPort, sp.version, s.opts.UnsimulatedPods, log); err != nil {
		return err
	}
	return simulate.StartVolumes(ctx, sp.client)
}

// runCanary runs a pod and removes it. The scheduler has no port to probe, and
// this tries the simulated nodes too.
func (sp *spoke) runCanary(ctx context.Context, scheduler *child) error {
	const name = "sandbox-canary"
	pods := sp.client.CoreV1().Pods(metav1.NamespaceDefault)
	if _, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: name}}},
	}, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create a first pod on %s: %w", sp.name, err)
	}
	if err := scheduler.await(ctx, func(ctx context.Context) error {
		pod, err := pods.Get(ctx, name, metav1.GetOptions{})
		if err == nil && pod.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("the first pod on %s is %s", sp.name, pod.Status.Phase)
		}
		return err
	}); err != nil {
		return err
	}
	if err := pods.Delete(ctx, name, *metav1.NewDeleteOptions(0)); err != nil {
		return fmt.Errorf("delete the first pod on %s: %w", sp.name, err)
	}
	return nil
}
