package registry

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/internal/patch"
)

const caKey = "ca.crt"

// Credentials say who the caller is and which certificates it trusts. The zero
// value is anonymous and trusts the system's authorities.
type Credentials struct {
	keychain authn.Keychain
	roots    *x509.CertPool
	// ca is the PEM that roots has beside the system's.
	ca string
}

// String keeps secrets out of logs.
func (Credentials) String() string { return "registry credentials" }

// CredentialsFromPassword returns credentials for whichever source they are used with.
func CredentialsFromPassword(username, password string) Credentials {
	return Credentials{keychain: login{Username: username, Password: password}}
}

// CredentialsFromKeychain returns credentials that are looked up by host.
func CredentialsFromKeychain(keychain authn.Keychain) Credentials {
	return Credentials{keychain: keychain}
}

// CredentialsFromSecret reads username and password, or .dockerconfigjson, and
// a private CA from ca.crt. A nil Secret is anonymous. An unusable one gives an
// [*Error] with the reason RegistryDenied.
func CredentialsFromSecret(secret *corev1.Secret) (Credentials, error) {
	var creds Credentials
	if secret == nil {
		return creds, nil
	}
	refuse := func(problem string) (Credentials, error) {
		return Credentials{}, denied("the Secret %s/%s %s", secret.Namespace, secret.Name, problem)
	}
	// Secrets made with echo or from files end in a newline.
	username := strings.TrimSpace(string(secret.Data[corev1.BasicAuthUsernameKey]))
	password := strings.TrimRight(string(secret.Data[corev1.BasicAuthPasswordKey]), "\r\n")
	config, ca := secret.Data[corev1.DockerConfigJsonKey], secret.Data[caKey]
	switch {
	case (username == "") != (password == ""):
		return refuse("has only one of username and password: give both")
	case username != "":
		creds = CredentialsFromPassword(username, password)
	case len(config) > 0:
		var file struct {
			Auths dockerAuths `json:"auths"`
		}
		// The decoder's error could quote a secret.
		if json.Unmarshal(config, &file) != nil || len(file.Auths) == 0 {
			return refuse("has no valid auths in .dockerconfigjson: make it with kubectl create secret docker-registry")
		}
		creds = CredentialsFromKeychain(file.Auths)
	case len(ca) == 0:
		return refuse("holds no credentials: give it username and password, .dockerconfigjson or ca.crt")
	}
	if len(ca) == 0 {
		return creds, nil
	}
	creds, err := creds.WithCA(ca)
	if err != nil {
		return refuse("has no PEM certificate in ca.crt: give the CA's certificate, starting with -----BEGIN CERTIFICATE-----")
	}
	return creds, nil
}

// WithCA returns credentials that trust the PEM certificates as well as the system's.
func (c Credentials) WithCA(pem []byte) (Credentials, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\uFEFF"))) {
		return Credentials{}, errors.New("no PEM certificate found")
	}
	c.roots, c.ca = roots, string(pem)
	return c, nil
}

// forOtherHost returns the credentials without a login that names no host, which is for the source's own.
func (c Credentials) forOtherHost() Credentials {
	if _, namesNoHost := c.keychain.(login); namesNoHost {
		c.keychain = nil
	}
	return c
}

func (c Credentials) authenticator(ctx context.Context, target authn.Resource) (authn.Authenticator, error) {
	if c.keychain == nil {
		return authn.Anonymous, nil
	}
	auth, err := authn.Resolve(ctx, c.keychain, target)
	if err != nil {
		return nil, denied("looking up credentials for %s: %v", target.RegistryStr(), err)
	}
	return auth, nil
}

// login is a keychain with one answer.
type login authn.AuthConfig

func (l login) Resolve(authn.Resource) (authn.Authenticator, error) {
	return authn.FromConfig(authn.AuthConfig(l)), nil
}

// dockerAuths is a keychain keyed as in Docker's config.json: by host, with an
// optional scheme and path. As in the kubelet, the longest match wins.
type dockerAuths map[string]authn.AuthConfig

func (d dockerAuths) Resolve(target authn.Resource) (authn.Authenticator, error) {
	if key, found := d.longestMatch(target.String()); found {
		return authn.FromConfig(d[key]), nil
	}
	return authn.Anonymous, nil
}

// longestMatch returns the key of the login for an address.
func (d dockerAuths) longestMatch(address string) (match string, found bool) {
	longest := 0
	for _, key := range slices.Sorted(maps.Keys(d)) {
		if prefix := scopeOf(key); len(prefix) > longest && strings.HasPrefix(scopeOf(address), prefix) {
			match, longest = key, len(prefix)
		}
	}
	return match, longest > 0
}

// scopeOf returns an address as "host/" or "host/path/".
func scopeOf(address string) string {
	address = strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://")
	host, path, _ := strings.Cut(strings.TrimRight(address, "/"), "/")
	host = patch.RegistryHost(host)
	if path == "" || path == "v1" || path == "v2" {
		return host + "/"
	}
	return host + "/" + path + "/"
}
