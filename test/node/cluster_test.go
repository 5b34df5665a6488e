package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/internal/hubtest"
)

// init.sh sets up these addresses, and makes these folders private.
const (
	nodeAddress  = "10.200.0.1"
	serviceRange = "10.96.0.0/16"
	apiAddress   = "10.96.0.1"
	stateDir     = "/var/lib/"
	logDir       = "/var/log/"
)

const (
	clusterName     = "local"
	agentGroup      = "system:open-cluster-management:cluster:" + clusterName + ":addon:" + v1alpha1.AgentName
	adminKubeconfig = stateDir + "admin.kubeconfig"
)

// node is the running cluster. Its processes end with the PID namespace.
type node struct {
	*hubtest.Cluster
	// agentKubeconfig has the identity that OCM would give this cluster's agent.
	agentKubeconfig []byte
}

func startNode(t *testing.T) *node {
	certificate, key, err := cert.GenerateSelfSignedCertKey(nodeAddress, []net.IP{net.ParseIP(apiAddress)}, nil)
	must(t, err)
	adminToken, agentToken := rand.Text(), rand.Text()
	certFile, keyFile := write(t, "api.crt", certificate), write(t, "api.key", key)
	tokens := write(t, "tokens.csv", fmt.Appendf(nil, "%s,admin,1,system:masters\n%s,%s:agent:test,2,%[3]s\n", adminToken, agentToken, agentGroup))
	admin := "--kubeconfig=" + write(t, filepath.Base(adminKubeconfig), kubeconfig(t, certificate, adminToken))

	runtimeConfig, err := os.ReadFile("testdata/containerd.toml")
	must(t, err)
	spawn(t, "containerd", "--config="+write(t, "containerd.toml", []byte(os.ExpandEnv(string(runtimeConfig)))))
	spawn(t, "kube-apiserver", "--etcd-servers="+startEtcd(t), "--bind-address="+nodeAddress, "--advertise-address="+nodeAddress,
		"--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile, "--token-auth-file="+tokens, "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file="+keyFile,
		"--service-account-signing-key-file="+keyFile, "--service-cluster-ip-range="+serviceRange)
	loadImages(t)

	n := &node{
		Cluster:         hubtest.Connect(t, adminKubeconfig, "node", v1alpha1.DefaultNamespace),
		agentKubeconfig: kubeconfig(t, certificate, agentToken),
	}
	eventually(t, "the API server answers", func(ctx context.Context) error {
		return n.Get(ctx, client.ObjectKey{Namespace: "default", Name: "kubernetes"}, &corev1.Service{})
	})
	spawn(t, "kube-controller-manager", admin, "--leader-elect=false", "--secure-port=0", "--root-ca-file="+certFile,
		"--flex-volume-plugin-dir="+stateDir+"flex")
	spawn(t, "kube-scheduler", admin, "--leader-elect=false", "--secure-port=0")
	spawn(t, "kubelet", admin, "--config=testdata/kubelet.yaml", "--node-ip="+nodeAddress)
	// The zeros keep it from writing settings that are host-wide.
	spawn(t, "kube-proxy", admin, "--proxy-mode=iptables", "--conntrack-max-per-core=0", "--oom-score-adj=0",
		"--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	return n
}

func startEtcd(t *testing.T) (address string) {
	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync, config.LogOutputs = stateDir+"etcd", true, []string{logDir + "etcd.log"}
	config.ListenPeerUrls = nil
	config.ListenClientUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:2379"}}
	_, err := embed.StartEtcd(config)
	must(t, err)
	return config.ListenClientUrls[0].String()
}

func kubeconfig(t *testing.T, authority []byte, token string) []byte {
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"node": {Server: "https://" + nodeAddress + ":6443", CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"node": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"node": {Cluster: "node", AuthInfo: "node"}},
		CurrentContext: "node",
	})
	must(t, err)
	return data
}

func write(t *testing.T, name string, data []byte) (path string) {
	must(t, os.WriteFile(stateDir+name, data, 0o600))
	return stateDir + name
}

func spawn(t *testing.T, program string, args ...string) {
	log, err := os.Create(logDir + program + ".log")
	must(t, err)
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	must(t, log.Close())
}

func run(ctx context.Context, program string, args ...string) error {
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w\n%s", program, args, err, output)
	}
	return nil
}
