package promquery

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// login sends requests with a Secret's credentials, and bounds their answers.
type login struct {
	transport http.RoundTripper
	header    http.Header
}

func (l login) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, l.header)
	response, err := l.transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

// login reads a Secret, which may be nil for none.
func (c *Client) login(ctx context.Context, ref *v1alpha1.SecretReference) (login, error) {
	var secret corev1.Secret
	if ref != nil {
		key := client.ObjectKey{Namespace: c.Namespace, Name: ref.Name}
		if err := c.Secrets.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
			return login{}, fmt.Errorf("the Secret %s does not exist: create it", key)
		} else if err != nil {
			return login{}, fmt.Errorf("read the Secret %s: %w", key, err)
		}
	}
	entry := func(name string) string { return strings.TrimSpace(string(secret.Data[name])) }

	request := &http.Request{Header: http.Header{}}
	switch token, username := entry("token"), entry("username"); {
	case token != "":
		request.Header.Set("Authorization", "Bearer "+token)
	case username != "":
		request.SetBasicAuth(username, entry("password"))
	case ref != nil && entry("tenant")+entry("ca.crt") == "":
		return login{}, fmt.Errorf("the Secret %s/%s has none of token, username, tenant and ca.crt: add what the server needs", c.Namespace, ref.Name)
	}
	if tenant := entry("tenant"); tenant != "" {
		request.Header.Set("X-Scope-OrgID", tenant)
	}
	transport, err := c.transport(entry("ca.crt"))
	return login{transport: transport, header: request.Header}, err
}

// transport returns the one that trusts some authorities, or the system's if there are none.
func (c *Client) transport(authorities string) (http.RoundTripper, error) {
	if known, found := c.transports.Load(authorities); found {
		return known.(http.RoundTripper), nil
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if authorities != "" {
		transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
			return nil, errors.New("the Secret's ca.crt holds no certificate: give it in PEM, from -----BEGIN CERTIFICATE-----")
		}
	}
	c.transports.Store(authorities, transport)
	return transport, nil
}
