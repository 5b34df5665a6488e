package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pinion-fleet/pinion/test/sandbox/assets"
)

// DirVariable names the environment variable that holds a sandbox's folder.
const DirVariable = "PINION_SANDBOX"

// Kubeconfig returns the path of a kubeconfig with admin contexts for Hub, which
// is the default, and for each spoke.
func (s *Sandbox) Kubeconfig() string { return s.dir.kubeconfig() }

// Env returns this process's environment with the settings of the file DIR/env,
// for exec.Cmd.Env.
func (s *Sandbox) Env() []string {
	env := append(os.Environ(), s.variables()...)
	return append(env, "PATH="+s.dir.bin()+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// Command prepares a program to run as in a shell that has read DIR/env. Unlike
// exec.Command, it finds the sandbox's kubectl and pinion.
func (s *Sandbox) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if path, err := exec.LookPath(filepath.Join(s.dir.bin(), name)); err == nil {
		name = path
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = s.Env()
	return cmd
}

func (s *Sandbox) variables() []string {
	return []string{
		"KUBECONFIG=" + s.Kubeconfig(),
		"KUBECACHEDIR=" + s.dir.state("kubectl-cache"), // ports recur, so a shared discovery cache would go stale
		"PINION_REGISTRY=" + s.registry,
		"PINION_DASHBOARD=" + s.localDashboard,
		DirVariable + "=" + s.Dir(),
	}
}

// writeEnvironment writes what people use: the kubeconfig, bin and env.
func (s *Sandbox) writeEnvironment() error {
	contexts := map[string]*rest.Config{}
	for _, name := range s.names() {
		contexts[name] = s.Config(name)
	}
	if err := writeKubeconfig(s.Kubeconfig(), Hub, contexts); err != nil {
		return err
	}

	for name, target := range map[string]string{
		"kubectl":        s.plane[assets.Kubectl],
		"pinion":         filepath.Join(s.opts.BinDir, "pinion"),
		"kubectl-pinion": filepath.Join(s.opts.BinDir, "pinion"),
		"pinion-sandbox": filepath.Join(s.opts.BinDir, "pinion-sandbox"),
	} {
		if _, err := os.Stat(target); err == nil {
			if err := os.Symlink(target, filepath.Join(s.dir.bin(), name)); err != nil {
				return err
			}
		}
	}
	return s.writeEnv()
}

func (s *Sandbox) writeEnv() error {
	var script strings.Builder
	for _, variable := range s.variables() {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&script, "export %s=%s\n", name, ShellQuote(value))
	}
	fmt.Fprintf(&script, "export PATH=%s:\"$PATH\"\n", ShellQuote(s.dir.bin()))
	return os.WriteFile(s.dir.env(), []byte(script.String()), 0o600)
}

// writeKubeconfig writes a self-contained kubeconfig.
func writeKubeconfig(path, current string, contexts map[string]*rest.Config) error {
	config := clientcmdapi.NewConfig()
	config.CurrentContext = current
	for name, c := range contexts {
		setContext(config, name, c)
	}
	if err := clientcmd.WriteToFile(*config, path); err != nil {
		return fmt.Errorf("write a kubeconfig: %w", err)
	}
	return nil
}

func setContext(config *clientcmdapi.Config, name string, c *rest.Config) {
	config.Clusters[name] = &clientcmdapi.Cluster{Server: c.Host, CertificateAuthorityData: c.CAData}
	config.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: c.CertData, ClientKeyData: c.KeyData, Token: c.BearerToken}
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// ShellQuote returns text as one word of a POSIX shell.
func ShellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
