package registry

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// PullEntries are those entries of a Secret that one source is pulled with. They may be none.
type PullEntries map[string][]byte

// PullEntriesOf returns what pulling from a source needs of a Secret. Of .dockerconfigjson that is the login
// for the chart or, since a repository's index may point anywhere on its host, the logins for that host.
// An unusable Secret gives the error of [CredentialsFromSecret].
func PullEntriesOf(secret *corev1.Secret, source v1alpha1.ChartSource) (PullEntries, error) {
	creds, err := CredentialsFromSecret(secret)
	if err != nil {
		return nil, err
	}
	entries := PullEntries{}
	if creds.ca != "" {
		entries[caKey] = []byte(creds.ca)
	}
	switch keychain := creds.keychain.(type) {
	case login:
		entries[corev1.BasicAuthUsernameKey], entries[corev1.BasicAuthPasswordKey] = []byte(keychain.Username), []byte(keychain.Password)
	case dockerAuths:
		if auths := keychain.forSource(source); len(auths) > 0 {
			entries[corev1.DockerConfigJsonKey], err = json.Marshal(map[string]dockerAuths{"auths": auths})
		}
	}
	return entries, err
}

// Credentials returns what the entries hold.
func (e PullEntries) Credentials() (Credentials, error) {
	if len(e) == 0 {
		return Credentials{}, nil
	}
	return CredentialsFromSecret(&corev1.Secret{Data: e})
}

// Secrets returns the texts that no message may quote.
func (e PullEntries) Secrets() []string {
	return []string{string(e[corev1.BasicAuthPasswordKey]), string(e[corev1.DockerConfigJsonKey])}
}

func (d dockerAuths) forSource(source v1alpha1.ChartSource) dockerAuths {
	wanted := maps.Clone(d)
	if source.Repository == "" {
		match, found := d.longestMatch(strings.TrimPrefix(source.Chart, "oci://"))
		maps.DeleteFunc(wanted, func(key string, _ authn.AuthConfig) bool { return !found || key != match })
		return wanted
	}
	host, _, _ := strings.Cut(scopeOf(source.Repository), "/")
	maps.DeleteFunc(wanted, func(key string, _ authn.AuthConfig) bool { return !strings.HasPrefix(scopeOf(key), host+"/") })
	return wanted
}
