package layout

import (
	"os/exec"
	"strings"
	"testing"
)

func TestOnlyTheHubLinksSigstore(t *testing.T) {
	for program, want := range map[string]bool{"pinion": false, "pinion-agent": false, "pinion-hub": true} {
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", "./cmd/"+program)
		list.Dir = root
		packages, err := list.Output()
		if err != nil {
			t.Fatalf("go list: %v", err)
		}
		if got := strings.Contains(string(packages), "github.com/sigstore/"); got != want {
			t.Errorf("%s links Sigstore: %t. Only hub/signature verifies, and the others read its verdict", program, got)
		}
	}
}
