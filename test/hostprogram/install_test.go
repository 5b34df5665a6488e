package hostprogram

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// host is a node's folder for programs, and its service.
type host struct {
	*testing.T
	root      string
	installer corev1.Container
}

// installer returns the container that the chart renders.
func installer(t *testing.T) corev1.Container {
	chart, err := loader.Load("../../examples/host-program")
	must(t, err)
	values, err := util.ToRenderValues(chart, nil, common.ReleaseOptions{Name: "example"}, nil)
	must(t, err)
	files, err := engine.Render(chart, values)
	must(t, err)
	var set appsv1.DaemonSet
	must(t, yaml.UnmarshalStrict([]byte(files["host-program/templates/daemonset.yaml"]), &set))
	container := set.Spec.Template.Spec.InitContainers[0]
	if script := strings.Join(container.Command, " "); strings.Contains(script, "$(") || strings.Contains(script, "$$") {
		t.Fatal("the script has $( or $$, which a kubelet would expand")
	}
	return container
}

// newHost makes the script's whole PATH. Each tool counts its call, and kills the script after the call that $KILL_AFTER
// names. nsenter notes which version the service would run, unless the file start-limit says that systemd would refuse.
func newHost(t *testing.T, installer corev1.Container) host {
	h := host{t, t.TempDir(), installer}
	for _, folder := range []string{"bin", "host", "opt"} {
		must(t, os.Mkdir(h.path(folder), 0o755))
	}
	tools := map[string]string{
		"nsenter": `case "$*" in
"-t 1 -m -- systemctl reset-failed node-helper.service") : >"$ROOT/start-limit" ;;
"-t 1 -m -- systemctl restart node-helper.service") [ ! -s "$ROOT/start-limit" ] && [ -z "$RESTART_FAILS" ] && "$TARGET" --version >>"$ROOT/restarts" ;;
*) false ;;
esac`,
	}
	for _, name := range []string{"rm", "cmp", "cp", "chmod", "touch", "sync", "mv"} {
		path, err := exec.LookPath(name)
		must(t, err)
		tools[name] = fmt.Sprintf(`'%s' "$@"`, path)
	}
	tools["cp"] = `if [ "$calls" = "$KILL_AFTER" ]; then echo half >"$2"; else ` + tools["cp"] + "; fi"
	for name, work := range tools {
		h.write("bin/"+name, `#!/bin/sh
read -r calls <"$ROOT/calls"; calls=$((calls + 1)); echo $calls >"$ROOT/calls"
`+work+`
status=$?
[ "$calls" != "$KILL_AFTER" ] || kill -KILL $PPID
exit $status
`)
	}
	h.write("restarts", "")
	return h
}

func (h host) path(name string) string { return filepath.Join(h.root, name) }

func (h host) write(name, text string) { must(h.T, os.WriteFile(h.path(name), []byte(text), 0o755)) }

func (h host) read(name string) string {
	text, err := os.ReadFile(h.path(name))
	must(h.T, err)
	return string(text)
}

func program(version string) string { return "#!/bin/sh\necho " + version + "\n" }

// run runs the installer from an image that has the given program.
func (h host) run(program string, env ...string) error {
	h.write("opt/node-helper", program)
	h.write("calls", "0\n")
	cmd := exec.CommandContext(h.Context(), h.installer.Command[0], h.installer.Command[1:]...)
	cmd.Env = append([]string{"PATH=" + h.path("bin"), "ROOT=" + h.root}, env...)
	for _, v := range h.installer.Env {
		if filepath.IsAbs(v.Value) {
			v.Value = h.path(v.Value)
		}
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// settledAt checks that the host has a version and nothing else, and that the service was last started with it.
// It returns the version at each restart.
func (h host) settledAt(version string) []string {
	h.Helper()
	files, err := os.ReadDir(h.path("host"))
	must(h.T, err)
	restarts := strings.Fields(h.read("restarts"))
	if len(files) != 1 || h.read("host/node-helper") != program(version) || len(restarts) == 0 || restarts[len(restarts)-1] != version {
		h.Fatalf("want %s alone, and running; the host has %v with %q, and restarted %v", version, files, h.read("host/node-helper"), restarts)
	}
	return restarts
}

func TestItInstallsUpgradesAndGoesBackAndASecondRunDoesNothing(t *testing.T) {
	h := newHost(t, installer(t))
	var want []string
	for _, version := range []string{"1.0.0", "1.1.0", "1.0.0"} {
		want = append(want, version)
		for range 2 {
			must(t, h.run(program(version)))
			if got := h.settledAt(version); !slices.Equal(got, want) {
				t.Fatalf("restarted %v, want %v", got, want)
			}
		}
	}
}

func TestAfterAnInterruptionAtAnyPointItGoesOnOrBack(t *testing.T) {
	container := installer(t)
	for _, next := range []string{"1.1.0", "1.0.0"} {
		h := newHost(t, container)
		for call := 1; ; call++ {
			must(t, h.run(program("1.0.0")))
			err := h.run(program("1.1.0"), fmt.Sprint("KILL_AFTER=", call))
			if err == nil {
				if call < 10 {
					t.Errorf("the script was interrupted at only %d points", call-1)
				}
				break
			}
			if !strings.Contains(err.Error(), "killed") {
				t.Fatal(err)
			}
			if has := h.read("host/node-helper"); has != program("1.0.0") && has != program("1.1.0") {
				t.Fatalf("killed after call %d, the host has %q", call, has)
			}
			must(t, h.run(program(next)))
			h.settledAt(next)
		}
	}
}

func TestAFailureIsReportedAndLosesNothing(t *testing.T) {
	h := newHost(t, installer(t))
	must(t, h.run(program("1.0.0")))
	if err := h.run("#!/bin/sh\nexit 1\n"); err == nil || !strings.Contains(err.Error(), "does not run") {
		t.Errorf("a broken program gave %v", err)
	}
	h.settledAt("1.0.0")

	if h.run(program("1.1.0"), "RESTART_FAILS=yes") == nil {
		t.Error("a restart that failed was not reported")
	}
	must(t, h.run(program("1.1.0")))
	h.settledAt("1.1.0")
}

func TestItGoesBackFromAVersionThatHitSystemdsStartLimit(t *testing.T) {
	h := newHost(t, installer(t))
	must(t, h.run(program("1.1.0")))
	h.write("start-limit", "hit")
	must(t, h.run(program("1.0.0")))
	h.settledAt("1.0.0")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
