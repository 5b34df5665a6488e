package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"
)

func TestArgumentsAreCountedBeforeTheHubIsAsked(t *testing.T) {
	for line, want := range map[string]string{
		"pin":                   "missing ADDON and VERSION",
		"status a b":            `unexpected argument "b"`,
		"rollout status a b":    `unexpected argument "b"`,
		"rollout approve":       "missing NAME",
		"rollout approve a b c": `unexpected argument "c"`,
	} {
		streams, _, _, errOut := genericiooptions.NewTestIOStreams()
		args := append(strings.Fields("pinion "+line), "--kubeconfig", filepath.Join(t.TempDir(), "absent"))
		if code := Run(t.Context(), args, streams, clock.RealClock{}); code != 1 || !strings.HasPrefix(errOut.String(), "error: "+want+"\nSee 'pinion ") {
			t.Errorf("%s: exit %d: %s", line, code, errOut)
		}
	}
}
