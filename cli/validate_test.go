package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"

	"github.com/pinion-fleet/pinion/internal/validate"
)

func TestValidateCommand(t *testing.T) {
	const pin = "apiVersion: lifecycle.open-cluster-management.io/v1alpha1\nkind: AddOnPin\nmetadata: {name: hello, namespace: east}\nspec:\n  desiredVersion: 1.0.0\n"
	const warning = `:5: warning: AddOnPin east/hello: spec.desiredVersion: no AddOnRelease here is for "hello", so only the version's form was checked. Check the name, or add the releases` + "\n"
	t.Chdir(t.TempDir())
	t.Setenv("KUBECONFIG", "absent")
	must(t, os.Mkdir("empty", 0o700))
	must(t, os.WriteFile("good.yaml", []byte(pin), 0o600))
	must(t, os.WriteFile("bad.yaml", []byte(strings.Replace(pin, "1.0.0", "1.10", 1)), 0o600))
	run := func(args string) (code int, stdout, stderr string) {
		streams, in, out, errOut := genericiooptions.NewTestIOStreams()
		in.WriteString(pin)
		code = Run(t.Context(), strings.Fields("pinion validate "+args), streams, clock.RealClock{})
		return code, out.String(), errOut.String()
	}
	for args, want := range map[string]struct{ stdout, stderr string }{
		"good.yaml ./good.yaml": {"good.yaml" + warning + "1 object checked: 0 errors, 1 warning\n", ""},
		"--strict -":            {"stdin" + warning, "error: 1 object checked: 0 errors, 1 warning\n"},
		"bad.yaml": {
			`bad.yaml:5: error: AddOnPin east/hello: spec.desiredVersion: is a number, and a number cannot tell 1.10 from 1.1. Write all three parts, in quotes: desiredVersion: "1.10.0"` + "\n",
			"error: 1 object checked: 1 error, 0 warnings\n",
		},
		"empty":  {"", "error: nothing to check: no object of Pinion's was found in empty. Give a path that holds them in .yaml, .yml or .json files\n"},
		"absent": {"", "error: absent does not exist: give a file or folder of Pinion's objects\n"},
	} {
		code, stdout, stderr := run(args)
		if (code == 0) != (want.stderr == "") || stdout != want.stdout || stderr != want.stderr {
			t.Errorf("%s: exit %d\n%s%s", args, code, stdout, stderr)
		}
	}

	code, stdout, _ := run("-o json bad.yaml")
	var report validate.Report
	must(t, json.Unmarshal([]byte(stdout), &report))
	if code != 1 || report.Errors != 1 || report.Problems[0].File != "bad.yaml" || report.Problems[0].Line != 5 {
		t.Errorf("exit %d: %s", code, stdout)
	}
}
