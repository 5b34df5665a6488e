//go:build linux

package scale_test

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
	"github.com/pinion-fleet/pinion/test/scale"
)

var idle = flag.Duration("idle", 10*time.Minute, "how long BenchmarkIdleAgent watches the agent")

// BenchmarkIdleAgent has the real pinion-agent install 20 add-ons of one Deployment each, and
// leaves it alone. Its memory is read at the end. Its traffic includes TLS, and not TCP's headers.
func BenchmarkIdleAgent(b *testing.B) {
	const addOns = 20
	s, ctx := sandboxtest.Start(b, sandbox.Options{Clusters: 1}), b.Context()
	cluster := s.Clusters()[0]
	hub, err := sandbox.NewClient(s.Config(sandbox.Hub))
	must(b, err)
	var link meter
	agent := restartAsInProduction(b, s, cluster, &link)

	for i := range addOns {
		name := fmt.Sprint("addon-", i)
		if out, err := s.Command(ctx, "pinion", "publish", "../../examples/hello", "--to", s.Registry(), "--addon", name, "--version", "1.0.0").CombinedOutput(); err != nil {
			b.Fatalf("publish %s: %v\n%s", name, err, out)
		}
		must(b, hub.Create(ctx, &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: name}, Spec: v1alpha1.AddOnPinSpec{DesiredVersion: "1.0.0"}}))
	}
	// healthy returns the revisions of the orders that report a healthy add-on.
	healthy := func() (revisions []string) {
		var orders v1alpha1.AddOnOrderList
		must(b, hub.List(ctx, &orders, client.InNamespace(cluster)))
		for _, order := range orders.Items {
			if report := order.Status; order.Name != v1alpha1.AgentName && report.CurrentVersion == "1.0.0" && report.Health != nil && report.Health.Reason == v1alpha1.ReasonHealthy {
				revisions = append(revisions, order.ResourceVersion)
			}
		}
		return revisions
	}
	eventually(b, "every add-on is healthy", func() bool { return len(healthy()) == addOns })
	time.Sleep(15 * time.Second) // for the hub's last edits of the orders

	for b.Loop() {
		orders, sent, received := healthy(), link.sent.Load(), link.received.Load()
		before, err := scale.UsageOf(agent.PID)
		must(b, err)
		time.Sleep(*idle)
		after, err := scale.UsageOf(agent.PID)
		must(b, err)
		status, err := agent.NewStatus()
		must(b, err)
		if !slices.Equal(orders, healthy()) {
			b.Error("an order changed, so the agent was not idle")
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(after.MiB, "resident-MiB")
		b.ReportMetric(float64(status.RssFile)/(1<<20), "of-which-program-MiB")
		b.ReportMetric(after.PeakMiB, "peak-MiB")
		b.ReportMetric((after.CPUSeconds-before.CPUSeconds)/idle.Hours(), "CPU-s/hour")
		b.ReportMetric(float64(link.sent.Load()-sent)/idle.Hours(), "sent-B/hour")
		b.ReportMetric(float64(link.received.Load()-received)/idle.Hours(), "received-B/hour")
	}
}

// restartAsInProduction replaces a cluster's agent with one that has the default heartbeat, and
// reaches the hub through link. The sandbox's impatient hub will call it silent between heartbeats.
func restartAsInProduction(b *testing.B, s *sandbox.Sandbox, cluster string, link *meter) procfs.Proc {
	const hubFlag = "--hub-kubeconfig="
	pid, err := s.ProcessID(cluster)
	must(b, err)
	process, err := procfs.NewProc(pid)
	must(b, err)
	args, err := process.CmdLine()
	must(b, err)
	must(b, s.Kill(cluster))

	args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--heartbeat=") })
	at := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, hubFlag) })
	if at < 0 {
		b.Fatalf("the agent has no %s in %q", hubFlag, args)
	}
	config, err := clientcmd.LoadFromFile(strings.TrimPrefix(args[at], hubFlag))
	must(b, err)
	must(b, clientcmd.ResolveLocalPaths(config))
	for _, hub := range config.Clusters {
		address, err := url.Parse(hub.Server)
		must(b, err)
		hub.Server = "https://" + link.forward(b, address.Host)
	}
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	must(b, clientcmd.WriteToFile(*config, kubeconfig))
	args[at] = hubFlag + kubeconfig

	log, err := os.OpenFile(s.Log(cluster), os.O_WRONLY|os.O_APPEND, 0)
	must(b, err)
	agent := exec.CommandContext(b.Context(), args[0], args[1:]...)
	agent.Stdout, agent.Stderr, agent.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(b, agent.Start())
	b.Cleanup(func() { _, _ = agent.Wait(), log.Close() })
	process, err = procfs.NewProc(agent.Process.Pid)
	must(b, err)
	return process
}

// meter is a TCP proxy that counts what its clients send and receive.
type meter struct{ sent, received tally }

type tally struct{ atomic.Int64 }

func (t *tally) Write(p []byte) (int, error) {
	t.Add(int64(len(p)))
	return len(p), nil
}

// forward returns an address that leads to another.
func (m *meter) forward(b *testing.B, to string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	pump := func(to, from net.Conn, count *tally) {
		_, _ = io.Copy(to, io.TeeReader(from, count))
		_, _ = to.Close(), from.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", to)
			if err != nil {
				_ = near.Close()
				continue
			}
			go pump(far, near, &m.sent)
			go pump(near, far, &m.received)
		}
	}()
	return listener.Addr().String()
}
