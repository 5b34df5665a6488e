package sandbox

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"sync"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"

	"github.com/pinion-fleet/pinion/test/sandbox/internal/network"
	"github.com/pinion-fleet/pinion/test/sandbox/internal/pki"
)

// backend is what the API servers share: etcd and the egress proxies. Both run
// in this process, and admit only clients with the backend's certificate.
type backend struct {
	authority    pki.Files
	client       pki.Files
	etcdURL      string
	etcd         *clientv3.Client
	egressConfig string
	// serving is for the servers that only API servers may use.
	serving *tls.Config
	// kubeletPorts has a key for the port, as text, of each spoke's kubelets.
	kubeletPorts sync.Map
}

func (s *Sandbox) startBackend(ctx context.Context) error {
	dir := s.dir.state("backend")
	authority, err := pki.NewAuthority("sandbox-backend")
	if err != nil {
		return err
	}
	if s.backend.authority, err = authority.Write(dir, "ca"); err != nil {
		return err
	}
	client, err := authority.Client("kube-apiserver")
	if err != nil {
		return err
	}
	if s.backend.client, err = client.Write(dir, "client"); err != nil {
		return err
	}
	server, err := authority.Server("sandbox-backend")
	if err != nil {
		return err
	}
	serverFiles, err := server.Write(dir, "server")
	if err != nil {
		return err
	}
	if err := s.startEgress(authority, server); err != nil {
		return err
	}
	return s.startEtcd(ctx, serverFiles)
}

// startEgress keeps the API servers on this machine. Without it they would dial
// the made-up address of any Service that a chart puts a webhook or an API behind.
func (s *Sandbox) startEgress(authority *pki.Authority, server pki.Pair) error {
	tlsConfig, err := authority.MutualTLS(server)
	if err != nil {
		return err
	}
	s.backend.serving = tlsConfig
	config := apiserverv1beta1.EgressSelectorConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiserver.k8s.io/v1beta1", Kind: "EgressSelectorConfiguration"},
	}
	for name, policy := range map[string]network.Policy{
		"cluster":      s.kubeletsOnly,       // Services, pods and nodes
		"controlplane": network.LoopbackOnly, // webhooks that are given by URL
	} {
		proxy, err := network.NewEgress(tlsConfig, policy)
		if err != nil {
			return err
		}
		s.onStop(func() error { proxy.Close(); return nil })
		config.EgressSelections = append(config.EgressSelections, apiserverv1beta1.EgressSelection{
			Name: name,
			Connection: apiserverv1beta1.Connection{
				ProxyProtocol: apiserverv1beta1.ProtocolHTTPConnect,
				Transport: &apiserverv1beta1.Transport{TCP: &apiserverv1beta1.TCPTransport{
					URL: proxy.URL,
					TLSConfig: &apiserverv1beta1.TLSConfig{
						CABundle: s.backend.authority.Cert, ClientCert: s.backend.client.Cert, ClientKey: s.backend.client.Key,
					},
				}},
			},
		})
	}
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	s.backend.egressConfig = s.dir.state("backend", "egress.json")
	return os.WriteFile(s.backend.egressConfig, data, 0o600)
}

func (s *Sandbox) startEtcd(ctx context.Context, server pki.Files) error {
	log, err := s.openLog("etcd")
	if err != nil {
		return err
	}
	// On a port shared with HTTP, etcd serves gRPC through a much slower path.
	grpcPort, err := s.reservePort()
	if err != nil {
		return err
	}
	config := embed.NewConfig()
	config.Dir = s.dir.state("etcd")
	config.UnsafeNoFsync = !s.opts.ForMeasuring
	config.QuotaBackendBytes = 8 << 30
	config.EnableGRPCGateway = false
	config.ListenPeerUrls = nil
	config.ListenClientUrls = []url.URL{{Scheme: "https", Host: grpcPort.Address()}}
	config.ListenClientHttpUrls = []url.URL{{Scheme: "https", Host: network.Loopback + ":0"}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	config.ClientTLSInfo = transport.TLSInfo{
		CertFile: server.Cert, KeyFile: server.Key, TrustedCAFile: s.backend.authority.Cert, ClientCertAuth: true,
	}
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(
		zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), log, zap.WarnLevel)))

	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return fmt.Errorf("start etcd: %w", err)
	}
	s.onStop(func() error { etcd.Close(); return nil })
	select {
	case <-etcd.Server.ReadyNotify():
	case err := <-etcd.Err():
		return fmt.Errorf("start etcd: %w", err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	s.backend.etcd = v3client.New(etcd.Server)
	s.onStop(func() error { _ = s.backend.etcd.Close(); return nil }) // it always reports its own cancellation
	s.backend.etcdURL = "https://" + grpcPort.Address()
	return nil
}
