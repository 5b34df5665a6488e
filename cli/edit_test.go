package cli

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

func TestRollbackTarget(t *testing.T) {
	targets := func(good, previous v1alpha1.Version) pinOption {
		target := func(v v1alpha1.Version) *v1alpha1.PinTarget {
			if v == "" {
				return nil
			}
			return &v1alpha1.PinTarget{Version: v}
		}
		return func(p *v1alpha1.AddOnPin) {
			p.Status.CurrentVersion, p.Status.LastGoodTarget, p.Status.PreviousTarget = good, target(good), target(previous)
		}
	}
	upgraded := targets("1.1.0", "1.0.0")
	for name, tc := range map[string]struct {
		pin  *v1alpha1.AddOnPin
		want v1alpha1.Version
	}{
		"after a success":         {newPin(upgraded), "1.0.0"},
		"after a failure":         {newPin(upgraded, edited("1.2.0"), reported(v1alpha1.StateFailed, "")), "1.1.0"},
		"during an attempt":       {newPin(upgraded, edited("1.2.0"), reported(v1alpha1.StateInProgress, "")), "1.1.0"},
		"before the hub has seen": {newPin(upgraded, edited("1.2.0")), "1.1.0"},
		"with a leading v":        {newPin(upgraded, edited("v1.1.0")), "1.0.0"},
		"after a rollback":        {newPin(targets("1.1.0", "1.1.0")), "1.1.0"},
		"never upwards":           {newPin(targets("1.1.0", "1.2.0")), "1.1.0"},
		"after a first install":   {newPin(targets("1.1.0", "")), ""},
		"after a failed install":  {newPin(targets("", "")), ""},
		"during an uninstall":     {newPin(upgraded, deleted(v1alpha1.DeletionUninstall)), ""},
	} {
		if _, err := request.RollBack(tc.pin); (err != nil) != (tc.want == "") || (err == nil && tc.pin.Spec.DesiredVersion != tc.want) {
			t.Errorf("%s: got %s, %v; want %q", name, tc.pin.Spec.DesiredVersion, err, tc.want)
		}
	}
}

func TestPinPatchesOnlyWhatWasGiven(t *testing.T) {
	const lock = `{"op":"replace","path":"/metadata/resourceVersion","value":""}]`
	for name, tc := range map[string]struct {
		edit pinEdit
		want string
	}{
		"nothing new": {pinEdit{version: "1.1.0", values: valuesEdit{set: []string{"a.b=1"}}}, ""},
		"a version":   {pinEdit{version: "1.2.0"}, `[{"op":"add","path":"/spec/desiredVersion","value":"1.2.0"},` + lock},
		"values, over the pin's": {
			pinEdit{version: "1.1.0", values: valuesEdit{files: values.Values{"c": "file", "d": nil}, set: []string{"c=1.10"}, setString: []string{"a.e=2"}}},
			`[{"op":"add","path":"/spec/values","value":{"a":{"b":1,"e":"2"},"c":"1.10","d":null}},` + lock,
		},
		"waivers, however they are spaced": {
			pinEdit{version: "1.1.0", waive: []string{"LowDisk", " EmptyDir", " LowDisk", ""}},
			`[{"op":"add","path":"/spec/waive","value":["EmptyDir","LowDisk"]},{"op":"add","path":"/spec/waiveFor","value":"1.1.0"},` + lock,
		},
		"no values":      {pinEdit{version: "1.1.0", values: valuesEdit{reset: true}}, `[{"op":"remove","path":"/spec/values"},` + lock},
		"one value less": {pinEdit{version: "1.1.0", values: valuesEdit{unset: []string{"a.b"}}}, `[{"op":"remove","path":"/spec/values"},` + lock},
	} {
		t.Run(name, func(t *testing.T) {
			old := newPin(edited("v1.1.0"), withValues(`{"a": {"b": 1}}`))
			pin := old.DeepCopy()
			_, err := tc.edit.apply(pin)
			must(t, err)
			patch, err := request.PinPatch(old, pin)
			must(t, err)
			wantText(t, string(patch), tc.want)
		})
	}
}

func TestPinChangesTheModeOnlyWhenAsked(t *testing.T) {
	run := stubHub(t, &inventory{
		releases: storedAs[v1alpha1.AddOnRelease](t, `metadata: {name: a-1.0.0}, spec: {addOn: a, version: 1.0.0}`),
		pins: storedAs[v1alpha1.AddOnPin](t,
			`metadata: {namespace: plain, name: a}, spec: {desiredVersion: 1.0.0}`,
			`metadata: {namespace: offline, name: a}, spec: {desiredVersion: 1.0.0, mode: Offline}`),
	})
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
	run := stubHub(t, &inventory{
		releases: storedAs[v1alpha1.AddOnRelease](t, `metadata: {name: a-1.0.0}, spec: {addOn: a, version: 1.0.0}`),
		pins:     storedAs[v1alpha1.AddOnPin](t, `metadata: {namespace: edge, name: a}, spec: {desiredVersion: 1.0.0, location: {namespace: apps, releaseName: old}}`),
	})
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

func TestRefusalsLoseTheirNoise(t *testing.T) {
	const denied = `admission webhook "pins.example" denied the request: `
	for _, prefix := range []string{denied, denied + `AddOnPin.example "hello" is invalid: `, denied + `addonpins.example "hello" is forbidden: `} {
		wantText(t, new(hub).explain(errors.New(prefix+"spec.x: Invalid value: no such\x1b version")).Error(), "spec.x: no such version")
	}
}
