package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/pinion-fleet/pinion/internal/registry"
)

// loginFlags say how this machine reaches a registry. They never enter a release.
type loginFlags struct {
	username      string
	passwordStdin bool
	caFile        string
}

func (f *loginFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.username, "username", "", "user to push as (default: that of helm registry login or docker login)")
	flags.BoolVar(&f.passwordStdin, "password-stdin", false, "read the user's password from standard input")
	flags.StringVar(&f.caFile, "ca-file", "", "PEM file of the registry's private CA")
	cmd.MarkFlagsRequiredTogether("username", "password-stdin")
}

func (a *app) credentials(f loginFlags) (registry.Credentials, error) {
	creds := registry.CredentialsFromKeychain(authn.NewMultiKeychain(helmKeychain{}, authn.DefaultKeychain))
	if f.passwordStdin {
		input, err := a.readInput("-")
		if err != nil {
			return creds, fmt.Errorf("reading the password: %w", err)
		}
		password := strings.TrimRight(string(input), "\r\n")
		if f.username == "" || password == "" {
			return creds, errors.New("the username or the password is empty: give --username, and pipe the password in")
		}
		creds = registry.CredentialsFromPassword(f.username, password)
	}
	if f.caFile == "" {
		return creds, nil
	}
	pem, err := a.readInput(f.caFile)
	if err == nil {
		creds, err = creds.WithCA(pem)
	}
	if err != nil {
		return creds, fmt.Errorf("--ca-file %s: %w", f.caFile, err)
	}
	return creds, nil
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
