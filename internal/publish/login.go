package publish

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/pinion-fleet/pinion/internal/registry"
)

// StoredCredentials are those that helm registry login has stored, or else docker login.
func StoredCredentials() registry.Credentials {
	return registry.CredentialsFromKeychain(authn.NewMultiKeychain(helmKeychain{}, authn.DefaultKeychain))
}

// helmKeychain holds what helm registry login has stored.
type helmKeychain struct{}

func (helmKeychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	path := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json"))
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return authn.Anonymous, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	file, err := config.LoadFromReader(f)
	if err != nil {
		return nil, fmt.Errorf("%s is not valid: remove it and run helm registry login", path)
	}
	host := target.RegistryStr()
	if host == name.DefaultRegistry {
		host = authn.DefaultAuthKey
	}
	stored, err := file.GetAuthConfig(host)
	if err != nil {
		return nil, err
	}
	login := authn.AuthConfig{Username: stored.Username, Password: stored.Password, IdentityToken: stored.IdentityToken, RegistryToken: stored.RegistryToken}
	if login == (authn.AuthConfig{}) {
		return authn.Anonymous, nil
	}
	return authn.FromConfig(login), nil
}
