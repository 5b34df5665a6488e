package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// visitor is a plain HTTP client of a dashboard, which follows no redirect.
type visitor struct {
	t           *testing.T
	site        string
	name, token string
	// certificate is a client certificate, if it has one.
	certificate rest.TLSClientConfig
}

func stranger(t *testing.T) visitor { return visitor{t: t, site: fleet.DashboardURL()} }

// visitorWith returns a new account that has a cluster role in a namespace, or in
// all for "". With no role it has no rights.
func visitorWith(t *testing.T, role, namespace string) visitor {
	t.Helper()
	v := stranger(t)
	if role != "" && namespace == "" {
		v.token = scraperToken(t, role)
	} else {
		v.token = scraperToken(t)
	}
	config := rest.AnonymousClientConfig(fleet.Config(sandbox.Hub))
	config.BearerToken = v.token
	own, review := newClient(config), &authenticationv1.SelfSubjectReview{}
	eventually(t, func() error { return own.Create(t.Context(), review) })
	v.name = review.Status.UserInfo.Username
	if namespace != "" {
		must(t, hub().Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: named(namespace, v.name), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: v.name}},
		}))
	}
	if role != "" {
		// The dashboard would remember a denial.
		eventually(t, func() error {
			return own.List(t.Context(), &v1alpha1.AddOnPinList{}, client.InNamespace(namespace), client.Limit(1))
		})
	}
	return v
}

func fleetAdmin(t *testing.T) visitor { return visitorWith(t, "pinion:fleet-admin", "") }

// localDashboard runs pinion dashboard, and returns the address that it prints and a way to interrupt it.
func localDashboard(t *testing.T, args ...string) (address *url.URL, interrupt func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	cmd := fleet.Command(ctx, "pinion", append([]string{"dashboard", "--no-browser"}, args...)...)
	var stderr strings.Builder
	cmd.Stderr, cmd.WaitDelay, cmd.Cancel = &stderr, patience, func() error { return cmd.Process.Signal(os.Interrupt) }
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	interrupt = sync.OnceFunc(func() {
		cancel()
		if _ = cmd.Wait(); !cmd.ProcessState.Success() {
			t.Errorf("pinion dashboard ended with %s:\n%s", cmd.ProcessState, &stderr)
		}
	})
	t.Cleanup(interrupt)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	address, err = url.Parse(strings.TrimSpace(line))
	must(t, err)
	return address, interrupt
}

func kubeconfigOf(t *testing.T, c *rest.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "hub", Contexts: map[string]*clientcmdapi.Context{"hub": {Cluster: "hub", AuthInfo: "user"}},
		Clusters: map[string]*clientcmdapi.Cluster{"hub": {Server: c.Host, CertificateAuthority: c.CAFile, CertificateAuthorityData: c.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			"user": {ClientCertificate: c.CertFile, ClientCertificateData: c.CertData, ClientKey: c.KeyFile, ClientKeyData: c.KeyData},
		},
	}, path))
	return path
}

func localVisitor(t *testing.T, args ...string) visitor {
	t.Helper()
	address, _ := localDashboard(t, args...)
	return visitor{t: t, site: "http://" + address.Host, token: address.Query().Get("token")}
}

// reply is the dashboard's answer.
type reply struct {
	t          *testing.T
	what, body string
	status     int
	header     http.Header
}

// send makes a request. headers are pairs of a name and a value.
func (v visitor) send(method, path string, form url.Values, headers ...string) reply {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.site+path, strings.NewReader(form.Encode()))
	must(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	v.certificate.CAData = fleet.CA()
	transport, err := rest.TransportFor(&rest.Config{BearerToken: v.token, TLSClientConfig: v.certificate})
	must(v.t, err)
	response, err := transport.RoundTrip(request)
	must(v.t, err)
	body, err := io.ReadAll(response.Body)
	must(v.t, err)
	must(v.t, response.Body.Close())
	return reply{t: v.t, what: method + " " + path, body: string(body), status: response.StatusCode, header: response.Header}
}

func (v visitor) get(path string, headers ...string) reply {
	v.t.Helper()
	return v.send(http.MethodGet, path, nil, headers...)
}

func (v visitor) post(path string, form url.Values, headers ...string) reply {
	v.t.Helper()
	return v.send(http.MethodPost, path, form, headers...)
}

// sees waits until a page has each of the phrases.
func (v visitor) sees(path string, phrases ...string) {
	v.t.Helper()
	eventually(v.t, func() error { return lacks(v.get(path).body, phrases...) })
}

// ask returns the form that confirms an action, whose question has each of the phrases.
func (v visitor) ask(action string, phrases ...string) url.Values {
	v.t.Helper()
	var proposal struct {
		Question string
		Fields   url.Values
	}
	must(v.t, json.Unmarshal([]byte(v.get(action, "Accept", "application/json").is(http.StatusOK).body), &proposal))
	says(v.t, proposal.Question, phrases...)
	return proposal.Fields
}

// is checks the status, and that the body has each of the phrases.
func (r reply) is(status int, phrases ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s answers %d, want %d:\n%s", r.what, r.status, status, r.body)
	}
	says(r.t, r.body, phrases...)
	return r
}

func (r reply) hides(phrases ...string) reply {
	r.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(r.body, phrase) {
			r.t.Errorf("%s shows %q:\n%s", r.what, phrase, r.body)
		}
	}
	return r
}

func (p pin) page() string { return fmt.Sprintf("/clusters/%s/addons/%s", p.cluster, p.name) }

// pages returns every page that could show a pin.
func (p pin) pages() []string {
	return []string{"/", "/clusters/" + p.cluster, p.page(), "/addons/" + p.name}
}

// parked returns a pin on a cluster of its own, which has no agent.
func parked(t *testing.T) pin {
	t.Helper()
	p := newAddOn(t).agentless()
	p.publish("1.0.0")
	return p.create("1.0.0")
}

// awaitingApproval creates a rollout to the pin's cluster, whose one wave needs approval.
func (p pin) awaitingApproval(version v1alpha1.Version) *v1alpha1.AddOnRollout {
	p.t.Helper()
	rollout := p.rollout(version, v1alpha1.Wave{Name: "only", Approval: v1alpha1.ApprovalManual})
	rollout.Spec.Clusters = *waveOf("", p.cluster).Clusters
	must(p.t, hub().Create(p.t.Context(), rollout))
	return rollout
}
