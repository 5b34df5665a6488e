package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/test/pintest"
)

func TestPinChangesTheModeOnlyWhenAsked(t *testing.T) {
	run := (&stubHub{
		releases: pintest.Objects(t, "AddOnRelease", `metadata: {name: a-1.0.0}, spec: {addOn: a, version: 1.0.0}`),
		pins: pintest.Objects(t, "AddOnPin",
			`metadata: {namespace: plain, name: a}, spec: {desiredVersion: 1.0.0}`,
			`metadata: {namespace: offline, name: a}, spec: {desiredVersion: 1.0.0, mode: Offline}`),
	}).start(t)
	for flags, want := range map[string]string{
		"--cluster plain":                   "",
		"--cluster plain --offline":         "Offline",
		"--cluster offline":                 "Offline",
		"--cluster offline --offline=false": "Online",
	} {
		output, code := run(strings.Fields("pin a 1.0.0 --dry-run=client -o yaml " + flags)...)
		_, rest, _ := strings.Cut(output, "  mode: ")
		if got, _, _ := strings.Cut(rest, "\n"); code != 0 || got != want {
			t.Errorf("%s: exit %d, want the mode %q: %s", flags, code, want, output)
		}
	}
}

func TestPinChangesOnlyTheGivenPartOfALocation(t *testing.T) {
	run := (&stubHub{
		releases: pintest.Objects(t, "AddOnRelease", `metadata: {name: a-1.0.0}, spec: {addOn: a, version: 1.0.0}`),
		pins:     pintest.Objects(t, "AddOnPin", `metadata: {namespace: edge, name: a}, spec: {desiredVersion: 1.0.0, location: {namespace: apps, releaseName: old}}`),
	}).start(t)
	for flags, want := range map[string]string{
		"":                                     "  location:\n    namespace: apps\n    releaseName: old\n",
		"--release-name new":                   "  location:\n    namespace: apps\n    releaseName: new\n",
		"--release-namespace=":                 "  location:\n    releaseName: old\n",
		"--release-namespace= --release-name=": "",
	} {
		output, code := run(strings.Fields("pin a 1.0.0 --cluster edge --dry-run=client -o yaml " + flags)...)
		if got := regexp.MustCompile(`  location:.*\n(    .*\n)*`).FindString(output); code != 0 || got != want {
			t.Errorf("%s: exit %d, want %q: %s", flags, code, want, output)
		}
	}
}
