package dist

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

func TestEachProgramPrintsItsVersion(t *testing.T) {
	bin, err := sandboxtest.Build()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"pinion", "pinion-hub", "pinion-agent", "pinion-sandbox"} {
		// Looking it up makes Go's test cache depend on the program.
		program, err := exec.LookPath(filepath.Join(bin, name))
		if err != nil {
			t.Fatal(err)
		}
		output, err := exec.CommandContext(t.Context(), program, "--version").Output()
		if want := name + " version " + buildinfo.Version + "\n"; err != nil || string(output) != want {
			t.Errorf("%s --version: got %q and the error %v, want %q", name, output, err, want)
		}
	}
}
