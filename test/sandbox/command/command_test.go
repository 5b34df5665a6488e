package command_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/command"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

func TestBadInput(t *testing.T) {
	t.Setenv(sandbox.DirVariable, filepath.Join(t.TempDir(), "from-the-environment"))
	for line, want := range map[string]string{
		"upp":                "unknown command",
		"up edge-1":          "unknown command",
		"up --clusters 0":    "--clusters is 0: choose 1 to 30",
		"up --clusters 300":  "--clusters is 300: choose 1 to 30",
		"up --clusters many": `invalid argument "many"`,
		"up --dir=":          "--dir is empty",
		"up":                 "has no program pinion-hub: keep Pinion's programs side by side",
		"kill":               "kill takes one name",
		"cut edge-1 edge-2":  "cut takes one name",
		"mend edge-1":        "from-the-environment: start one with `pinion-sandbox up`",
	} {
		cmd := command.New()
		cmd.SetArgs(strings.Fields(line))
		if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one with %q", line, err, want)
		}
	}
}

func TestDetachedSandbox(t *testing.T) {
	c := newCLI(t)
	t.Cleanup(func() { _ = sandbox.Down(context.Background(), c.dir) })
	c.succeeds("up --detach --clusters 1", "hub, edge-1")
	c.fails("up --detach", "already running")
	c.fails("kill edge-2", "choose from hub, edge-1")

	for name, program := range map[string]string{"hub": "pinion-hub --", "edge-1": "pinion-agent --"} {
		for _, step := range []struct {
			action  string
			running int
		}{{"kill", 0}, {"kill", 0}, {"start", 1}, {"start", 1}} {
			c.succeeds(step.action+" "+name, "")
			if got := strings.Count(c.processes(), program); got != step.running {
				t.Errorf("after %s %s: %d are running, want %d", step.action, name, got, step.running)
			}
		}
	}
	for _, line := range []string{"cut edge-1", "kill edge-1", "start edge-1", "mend edge-1", "start edge-1"} {
		c.succeeds(line, "")
	}

	for line, want := range map[string]string{
		"join edge-1": "has joined already", "join hub": "a part of the sandbox", "join default": "has a namespace", "join Edge_2": "cannot name a cluster",
		"join edge-2 --label prod": "KEY=VALUE", "join edge-2 --label stage=a/b": `Invalid value: "a/b"`,
	} {
		c.fails(line, want)
	}
	c.succeeds("join edge-2 --label stage=prod,region=eu --label kind=store", "")
	for line, want := range map[string]string{
		"get managedclusters -l stage=prod,region=eu,kind=store -o name":  "/edge-2",
		"get addonpin pinion-agent -n edge-2 -o jsonpath={.status.state}": "Succeeded",
		"--context edge-2 get pods -n pinion-system":                      "Running",
	} {
		args := append(strings.Fields(line), "--kubeconfig", filepath.Join(c.dir, "kubeconfig"), "--cache-dir", t.TempDir())
		if output, err := exec.CommandContext(t.Context(), filepath.Join(c.dir, "bin", "kubectl"), args...).CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			t.Errorf("kubectl %s: got %v, want success with %q:\n%s", line, err, want, output)
		}
	}
	c.succeeds("kill edge-2", "")
	c.succeeds("start edge-2", "")

	c.succeeds("down", "Stopped")
	c.awaitNoProcesses()
	c.succeeds("down", "No sandbox is running")
}

// The second start also shows that a killed sandbox's folder can be used again.
func TestSignalsLeaveNoProcess(t *testing.T) {
	c := newCLI(t)
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		up := c.command("up --clusters 1")
		var stderr strings.Builder
		up.Stderr = &stderr
		stdout, err := up.StdoutPipe()
		must(t, err)
		must(t, up.Start())
		if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
			t.Fatalf("up ended with %v: %s", up.Wait(), &stderr)
		}
		must(t, up.Process.Signal(signal))
		if err := up.Wait(); err != nil && signal == os.Interrupt {
			t.Errorf("Ctrl-C: %v: %s", err, &stderr)
		}
		c.awaitNoProcesses()
	}
}

// cli runs the real program on one folder.
type cli struct {
	t            *testing.T
	program, dir string
}

func newCLI(t *testing.T) cli {
	t.Helper()
	if _, err := exec.LookPath("ps"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("ps is not installed; on Debian, install procps")
	}
	binDir, err := sandboxtest.Build()
	must(t, err)
	return cli{t: t, program: filepath.Join(binDir, "pinion-sandbox"), dir: filepath.Join(t.TempDir(), "my fleet")}
}

func (c cli) command(line string) *exec.Cmd {
	return exec.CommandContext(c.t.Context(), c.program, append(strings.Fields(line), "--dir", c.dir)...)
}

func (c cli) succeeds(line, want string) {
	c.t.Helper()
	if output, err := c.command(line).CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
		c.t.Fatalf("%s: got %v, want success with %q:\n%s", line, err, want, output)
	}
}

func (c cli) fails(line, want string) {
	c.t.Helper()
	if output, err := c.command(line).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
		c.t.Fatalf("%s: got %v, want a failure with %q:\n%s", line, err, want, output)
	}
}

// processes returns the command lines that name the folder.
func (c cli) processes() string {
	c.t.Helper()
	output, err := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
	must(c.t, err)
	var found strings.Builder
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, c.dir) {
			found.WriteString(line)
		}
	}
	return found.String()
}

func (c cli) awaitNoProcesses() {
	c.t.Helper()
	if wait.PollUntilContextTimeout(c.t.Context(), 50*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
		return c.processes() == "", nil
	}) != nil {
		c.t.Errorf("left behind:\n%s", c.processes())
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
