package registry

import (
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestUnusableSecrets(t *testing.T) {
	for key, want := range map[string]string{
		"token":             "holds no credentials",
		"username":          "only one of username and password",
		".dockerconfigjson": "no valid auths",
		"ca.crt":            "no PEM certificate",
	} {
		_, err := CredentialsFromSecret(&corev1.Secret{Data: map[string][]byte{key: []byte("x")}})
		wantError(t, err, v1alpha1.ReasonRegistryDenied, want)
	}
}

func TestDockerConfigPicksTheLongestMatch(t *testing.T) {
	auths := dockerAuths{
		"https://index.docker.io/v1/": {Username: "hub"},
		"registry.example":            {Username: "host"},
		"registry.example/team":       {Username: "team"},
	}
	for address, want := range map[string]string{
		"registry-1.docker.io/org/hello":   "hub",
		"registry.example/team/hello":      "team",
		"registry.example/teammate/hello":  "host",
		"registry.example.test/team/hello": "",
		"registry.example:5000/team/hello": "",
	} {
		repo, err := name.NewRepository(address)
		must(t, err)
		auth, err := auths.Resolve(repo)
		must(t, err)
		if got, err := auth.Authorization(); err != nil || got.Username != want {
			t.Errorf("%s: got %+v, %v; want the user %q", address, got, err, want)
		}
	}
}
