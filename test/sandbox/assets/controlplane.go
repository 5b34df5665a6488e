package assets

import (
	"bytes"
	"context"
	_ "embed" // for the module that builds Kubernetes
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/pinion-fleet/pinion/test/sandbox/internal/process"
)

// Program is one of the Kubernetes programs that a sandbox uses.
type Program string

// The programs of a control plane.
const (
	APIServer         Program = "kube-apiserver"
	ControllerManager Program = "kube-controller-manager"
	Scheduler         Program = "kube-scheduler"
	Kubectl           Program = "kubectl"
)

var programs = []Program{APIServer, ControllerManager, Scheduler, Kubectl}

const (
	condaVersion = "1.34.3"
	// sourceVersion is the version of k8s.io/kubernetes in controlplane.mod.
	sourceVersion = "1.37.2"
)

// The module that builds Kubernetes. It needs replace directives, which
// Pinion's own go.mod must not have.
var (
	//go:embed controlplane.mod
	sourceMod []byte
	//go:embed controlplane.sum
	sourceSum []byte
)

// ControlPlane holds the absolute path of each program.
type ControlPlane map[Program]string

// Dirs returns the folders that hold the programs, the API server's first.
func (c ControlPlane) Dirs() []string {
	var dirs []string
	for _, program := range programs {
		if dir := filepath.Dir(c[program]); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// FetchControlPlane finds the Kubernetes programs. Those in KUBEBUILDER_ASSETS
// come first. The rest come from the cache, which it fills from conda-forge
// where micromamba is on the PATH, and otherwise by building Go modules.
func FetchControlPlane(ctx context.Context, progress io.Writer) (ControlPlane, error) {
	plane := ControlPlane{}
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		missing := plane.addFrom(dir)
		if len(missing) == 0 {
			return plane, nil
		}
		if plane[APIServer] == "" {
			return nil, fmt.Errorf("KUBEBUILDER_ASSETS is %s, which has no %s: correct it, or unset it to have a control plane fetched", dir, APIServer)
		}
		fmt.Fprintf(progress, "KUBEBUILDER_ASSETS lacks %s: using the sandbox's own\n", strings.Join(missing, ", "))
	}
	dir, err := cachedControlPlane(ctx, progress)
	if err != nil {
		return nil, fmt.Errorf("get a control plane: %w", err)
	}
	if missing := plane.addFrom(dir); len(missing) > 0 {
		return nil, fmt.Errorf("%s lacks %s: delete that folder to have it fetched again", dir, strings.Join(missing, ", "))
	}
	return plane, nil
}

// addFrom takes from dir the programs that c lacks, and names those it still lacks.
func (c ControlPlane) addFrom(dir string) (missing []string) {
	for _, program := range programs {
		path := filepath.Join(dir, string(program))
		switch {
		case c[program] != "":
		case exists(path):
			c[program] = path
		default:
			missing = append(missing, string(program))
		}
	}
	return missing
}

func cachedControlPlane(ctx context.Context, progress io.Writer) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	entry := func(version string) string {
		return filepath.Join(cache, fmt.Sprintf("kubernetes-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH))
	}
	installed, built := entry(condaVersion), entry(sourceVersion)
	for _, dir := range []string{installed, built} {
		if exists(dir) {
			return dir, nil
		}
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		err := ensure(ctx, installed, progress, func(out, scratch string) error { return install(ctx, out, scratch, progress) })
		if err == nil || ctx.Err() != nil {
			return installed, err
		}
		// conda-forge does not have these packages for every platform.
		fmt.Fprintf(progress, "Could not install from conda-forge: %v\n", err)
	}
	return built, ensure(ctx, built, progress, func(out, scratch string) error { return build(ctx, out, scratch, progress) })
}

func install(ctx context.Context, out, scratch string, progress io.Writer) error {
	fmt.Fprintf(progress, "Installing Kubernetes %s from conda-forge, once\n", condaVersion)
	prefix := filepath.Join(scratch, "env")
	cmd := exec.Command("micromamba", "create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+condaVersion, "kubernetes-client="+condaVersion)
	if err := runSlow(ctx, cmd, "installing", progress); err != nil {
		return err
	}
	for _, program := range programs {
		if err := copyFile(filepath.Join(out, string(program)), filepath.Join(prefix, "bin", string(program)), 0o755); err != nil {
			return err
		}
	}
	return nil
}

func build(ctx context.Context, out, scratch string, progress io.Writer) error {
	if _, err := exec.LookPath("go"); err != nil {
		return errors.New("go is not on the PATH: install Go or micromamba, or set KUBEBUILDER_ASSETS to a folder with " +
			"kube-apiserver, kube-controller-manager, kube-scheduler and kubectl")
	}
	fmt.Fprintf(progress, "Building Kubernetes %s from Go modules, once: 10 to 15 minutes on 2 cores (seconds with micromamba on the PATH)\n", sourceVersion)
	if err := errors.Join(
		os.WriteFile(filepath.Join(scratch, "go.mod"), sourceMod, 0o644),
		os.WriteFile(filepath.Join(scratch, "go.sum"), sourceSum, 0o644),
	); err != nil {
		return err
	}
	// Unless told their version, the programs report v0.0.0.
	ldflags := "-s -w"
	parts := strings.Split(sourceVersion, ".")
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		ldflags += fmt.Sprintf(" -X %[1]s.gitVersion=v%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s", pkg, sourceVersion, parts[0], parts[1])
	}
	cmd := goCommand(scratch, "build", "-mod=readonly", "-buildvcs=false", "-ldflags", ldflags, "-o", out+string(filepath.Separator), "tool")
	return runSlow(ctx, cmd, "building", progress)
}

// goCommand runs Go in dir for this machine, whatever the user builds for.
func goCommand(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOWORK=off", "CGO_ENABLED=0", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	return cmd
}

// runSlow runs cmd, and shows that it is alive while it does.
func runSlow(ctx context.Context, cmd *exec.Cmd, doing string, progress io.Writer) error {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	done := make(chan error, 1)
	go func() { done <- process.Run(ctx, cmd) }()

	start := time.Now()
	ticker := time.NewTicker(30 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			fmt.Fprintf(progress, "  still %s (%s)\n", doing, time.Since(start).Round(time.Second))
		case err := <-done:
			if err != nil && ctx.Err() == nil {
				return fmt.Errorf("%s %s: %w\n%s", cmd.Args[0], cmd.Args[1], err, process.Tail(output.Bytes()))
			}
			return err
		}
	}
}
