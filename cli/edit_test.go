package cli

import (
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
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

func TestReleaseNamesAreValidAndDistinct(t *testing.T) {
	wantText(t, version.ObjectName("hello", "1.2.3-rc.1"), "hello-1.2.3-rc.1")
	seen := map[string]bool{}
	for _, v := range []v1alpha1.Version{"1.0.0-a", "1.0.0+a", "1.0.0+A", "1.0.0-A", "1.0.0-a-", "1.0.0--.-+-"} {
		name := version.ObjectName("hello", v)
		if problems := validation.IsDNS1123Subdomain(name); seen[name] || len(problems) > 0 {
			t.Errorf("%s gives %s: repeated or invalid: %v", v, name, problems)
		}
		seen[name] = true
	}
}
