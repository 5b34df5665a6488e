package request

import (
	"encoding/json"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	jsondiff "gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRollbackTarget(t *testing.T) {
	targets := func(good, previous v1alpha1.Version) pintest.Option {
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
		"after a success":         {pintest.New(upgraded), "1.0.0"},
		"after a failure":         {pintest.New(upgraded, pintest.Edited("1.2.0"), pintest.Reported(v1alpha1.StateFailed, "")), "1.1.0"},
		"during an attempt":       {pintest.New(upgraded, pintest.Edited("1.2.0"), pintest.Reported(v1alpha1.StateInProgress, "")), "1.1.0"},
		"before the hub has seen": {pintest.New(upgraded, pintest.Edited("1.2.0")), "1.1.0"},
		"with a leading v":        {pintest.New(upgraded, pintest.Edited("v1.1.0")), "1.0.0"},
		"after a rollback":        {pintest.New(targets("1.1.0", "1.1.0")), "1.1.0"},
		"never upwards":           {pintest.New(targets("1.1.0", "1.2.0")), "1.1.0"},
		"after a first install":   {pintest.New(targets("1.1.0", "")), ""},
		"after a failed install":  {pintest.New(targets("", "")), ""},
		"during an uninstall":     {pintest.New(upgraded, pintest.Deleted(v1alpha1.DeletionUninstall)), ""},
	} {
		if _, err := RollBack(tc.pin); (err != nil) != (tc.want == "") || (err == nil && tc.pin.Spec.DesiredVersion != tc.want) {
			t.Errorf("%s: got %s, %v; want %q", name, tc.pin.Spec.DesiredVersion, err, tc.want)
		}
	}
}

func TestPinPatchesOnlyWhatWasGiven(t *testing.T) {
	const removeValues = `[{"op":"add","path":"/spec/values","value":null},{"op":"remove","path":"/spec/values","value":null},`
	const lock = `{"op":"replace","path":"/metadata/resourceVersion","value":""}]`
	for name, tc := range map[string]struct {
		edit PinEdit
		want string
	}{
		"nothing new": {PinEdit{Version: "1.1.0", Values: ValuesEdit{Set: []string{"a.b=1"}}}, ""},
		"a version":   {PinEdit{Version: "1.2.0"}, `[{"op":"add","path":"/spec/desiredVersion","value":"1.2.0"},` + lock},
		"values, over the pin's": {
			PinEdit{Version: "1.1.0", Values: ValuesEdit{Files: values.Values{"c": "file", "d": nil}, Set: []string{"c=1.10"}, SetString: []string{"a.e=2"}}},
			`[{"op":"add","path":"/spec/values","value":{"a":{"b":1,"e":"2"},"c":"1.10","d":null}},` + lock,
		},
		"waivers, however they are spaced": {
			PinEdit{Version: "1.1.0", Waive: []string{"LowDisk", " EmptyDir", " LowDisk", ""}},
			`[{"op":"add","path":"/spec/waive","value":["EmptyDir","LowDisk"]},{"op":"add","path":"/spec/waiveFor","value":"1.1.0"},` + lock,
		},
		"no values":      {PinEdit{Version: "1.1.0", Values: ValuesEdit{Reset: true}}, removeValues + lock},
		"one value less": {PinEdit{Version: "1.1.0", Values: ValuesEdit{Unset: []string{"a.b"}}}, removeValues + lock},
	} {
		t.Run(name, func(t *testing.T) {
			old := pintest.New(pintest.Edited("v1.1.0"), pintest.WithValues(`{"a": {"b": 1}}`))
			pin := old.DeepCopy()
			_, _, err := tc.edit.Apply(pin)
			must(t, err)
			patch, err := PinPatch(old, pin)
			must(t, err)
			if string(patch) != tc.want {
				t.Errorf("got  %s\nwant %s", patch, tc.want)
			}
		})
	}
}

func TestAPatchReachesItsLockWhateverElseHasChanged(t *testing.T) {
	encode := func(value any) []byte {
		data, err := json.Marshal(value)
		must(t, err)
		return data
	}
	applyToAPinWithoutValues := func(patch []byte) error {
		decoded, err := jsonpatch.DecodePatch(patch)
		must(t, err)
		_, err = decoded.Apply(encode(pintest.New(func(pin *v1alpha1.AddOnPin) { pin.ResourceVersion = "2" })))
		return err
	}
	before := pintest.New(pintest.WithValues(`{"a": {"b": 1}}`))
	for name, after := range map[string]*v1alpha1.AddOnPin{"other values": pintest.New(pintest.WithValues(`{"a": {"b": 2}}`)), "no values": pintest.New()} {
		patch, err := PinPatch(before, after)
		must(t, err)
		if err := applyToAPinWithoutValues(patch); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		computed, err := jsondiff.CreatePatch(encode(before), encode(after))
		must(t, err)
		if applyToAPinWithoutValues(encode(computed)) == nil {
			t.Errorf("%s: the library's patch applies too, so PinPatch may no longer be needed", name)
		}
	}
}

func TestProgressOfARequest(t *testing.T) {
	upgrade, uninstall := pintest.Edited("1.2.0"), pintest.Deleted(v1alpha1.DeletionUninstall)
	failed, succeeded := pintest.Reported(v1alpha1.StateFailed, "Timed out"), pintest.Reported(v1alpha1.StateSucceeded, "")
	stalled := pintest.WithCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, "")
	byBob := func(p *v1alpha1.AddOnPin) { p.Annotations = map[string]string{v1alpha1.RequestedByAnnotation: "bob"} }
	const unseen = "Change to 1.2.0 pending: waiting for the hub to see the request."
	for name, tc := range map[string]struct {
		request pintest.Option
		seen    *v1alpha1.AddOnPin
		gone    bool
		state   State
		text    string
	}{
		"an earlier success does not count": {upgrade, pintest.New(upgrade), false, Open, unseen},
		"nor does an earlier failure":       {upgrade, pintest.New(failed, stalled, upgrade), false, Open, unseen},
		"nor the pin before the write":      {upgrade, pintest.New(), false, Open, unseen},
		"success":                           {upgrade, pintest.New(upgrade, succeeded), false, Succeeded, "Upgrade to 1.2.0 succeeded."},
		"another spelling is no new target": {upgrade, pintest.New(upgrade, succeeded, pintest.Edited("v1.2.0")), false, Succeeded, "Upgrade to 1.2.0 succeeded."},
		"a recovery is waited for": {upgrade, pintest.New(upgrade, failed, stalled, pintest.Recovery(v1alpha1.StateInProgress, "1 of 2 ready")), false,
			Open, "Upgrade to 1.2.0 failed: Timed out. Rolling back to 1.1.0: 1 of 2 ready."},
		"a failed recovery is reported": {upgrade, pintest.New(upgrade, failed, pintest.Recovery(v1alpha1.StateFailed, "No nodes")), false,
			Failed, "Upgrade to 1.2.0 failed: Timed out. The rollback to 1.1.0 failed too: No nodes."},
		"a stall ends the wait": {upgrade, pintest.New(upgrade, pintest.Reported(v1alpha1.StatePending, "Access denied"), stalled), false,
			Failed, "Upgrade to 1.2.0 pending: Access denied. Nothing more happens until someone acts."},
		"silence does not": {upgrade, pintest.New(upgrade, pintest.Reported(v1alpha1.StatePending, "Waiting"), pintest.Silent), false,
			Open, "Upgrade to 1.2.0 pending: Waiting. The cluster is unreachable, last seen 2027-03-10T11:00:00Z."},
		"another version's success": {upgrade, pintest.New(upgrade, pintest.Edited("1.3.0"), byBob, succeeded), false, Failed, "Superseded: bob pinned 1.3.0."},
		"other values":              {upgrade, pintest.New(upgrade, pintest.WithValues(`{"a":1}`)), false, Failed, "Superseded: someone else changed the values."},
		"a deleted pin":             {upgrade, pintest.New(upgrade), true, Failed, "Someone else deleted the pin."},
		"a recreated pin":           {upgrade, pintest.New(upgrade, succeeded, func(p *v1alpha1.AddOnPin) { p.UID = "new" }), false, Failed, "Someone else deleted the pin."},

		"an uninstall outlasts its success": {uninstall, pintest.New(uninstall, succeeded), false, Open, "Waiting for the pin to go."},
		"and ends with the pin":             {uninstall, pintest.New(uninstall, pintest.Kept), true, Succeeded, "Uninstalled. Kept, not deleted: Namespace hello and 2 more."},
		"or with a failure":                 {uninstall, pintest.New(uninstall, failed), false, Failed, "Uninstall failed: Timed out."},
		"or is called off": {uninstall, pintest.New(uninstall, pintest.Deleted(v1alpha1.DeletionKeep)), true,
			Failed, "The uninstall was called off: someone set deletionPolicy to Keep."},
	} {
		t.Run(name, func(t *testing.T) {
			if got, want := ProgressOf(pintest.New(tc.request), tc.seen, tc.gone), (Progress{tc.state, tc.text}); got != want {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func TestSecretValuesGoToANewSecretOnlyWhenTheyChange(t *testing.T) {
	const old, fresh = "hello" + ValuesSecretInfix + "old", "hello" + ValuesSecretInfix + "new"
	for name, tc := range map[string]struct {
		current       values.Values
		edit          ValuesEdit
		secret, named string
	}{
		"the first secret":       {nil, ValuesEdit{Set: []string{"password=hunter2hunter2"}}, `{"password":"hunter2hunter2"}`, fresh + " own"},
		"a changed secret":       {values.Values{"password": "swordfish"}, ValuesEdit{Set: []string{"password=hunter2hunter2"}}, `{"password":"hunter2hunter2"}`, "own " + fresh},
		"only a plain value":     {values.Values{"password": "swordfish"}, ValuesEdit{Set: []string{"replicas=2"}}, "", "own " + old},
		"the last secret, unset": {values.Values{"password": "swordfish"}, ValuesEdit{Unset: []string{"password"}}, "", "own"},
	} {
		t.Run(name, func(t *testing.T) {
			pin := pintest.New()
			pin.Spec.ValuesFrom = []v1alpha1.ValuesReference{{SecretReference: v1alpha1.SecretReference{Name: "own"}}}
			if tc.current != nil {
				pin.Spec.ValuesFrom = append(pin.Spec.ValuesFrom, v1alpha1.ValuesReference{SecretReference: v1alpha1.SecretReference{Name: old}})
			}
			tc.edit.Secret = &ValuesSecret{Current: tc.current, NewName: fresh}
			_, newSecret, err := PinEdit{Version: "1.1.0", Values: tc.edit}.Apply(pin)
			must(t, err)
			var secret string
			if newSecret != nil {
				secret = string(newSecret.JSON())
			}
			var named []string
			for _, from := range pin.Spec.ValuesFrom {
				named = append(named, from.Name)
			}
			if secret != tc.secret || strings.Join(named, " ") != tc.named {
				t.Errorf("the new Secret is %q, and valuesFrom names %q", secret, named)
			}
			if pin.Spec.Values != nil && strings.Contains(string(pin.Spec.Values.Raw), "password") {
				t.Errorf("the pin has the values %s", pin.Spec.Values.Raw)
			}
		})
	}
}

func TestAFreezeHoldsOnceEveryOrderIsWithdrawnOrHasStarted(t *testing.T) {
	for order, want := range map[string]string{
		`spec: {attempt: a, withdrawn: true}`:                                  "",
		`spec: {attempt: a, action: Check}`:                                    "",
		`spec: {attempt: a}`:                                                   "the order for hello has not been withdrawn",
		`spec: {attempt: a, exempt: true}`:                                     "hello: may still start, as an override or as the way back from a failure.",
		`spec: {attempt: a}, status: {attempts: [{id: a, state: InProgress}]}`: "hello: a step had already started, and will finish.",
		`spec: {attempt: a}, status: {attempts: [{id: a, state: Succeeded}]}`:  "",
	} {
		notes, err := FreezeHolds(pintest.Typed[v1alpha1.AddOnOrder](t, "metadata: {name: hello}, "+order))
		if err != nil {
			notes = append(notes, err.Error())
		}
		if got := strings.Join(notes, "\n"); got != want {
			t.Errorf("%s: got %q, want %q", order, got, want)
		}
	}
}
