package charts

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// difference is a field with two values. A value is nil where the field is absent.
type difference struct {
	path      string
	want, got any
}

func (d difference) inBoth() bool { return d.want != nil && d.got != nil }

// String shows the values from shortly before the point at which they part.
func (d difference) String() string {
	want, _ := json.Marshal(d.want)
	got, _ := json.Marshal(d.got)
	shared := 0
	for shared < min(len(want), len(got)) && want[shared] == got[shared] {
		shared++
	}
	from := max(0, shared-60)
	return fmt.Sprintf("at %s %.200s, and with Helm %.200s", d.path, got[from:], want[from:])
}

// differences compares two decoded JSON values down to their leaves.
func differences(path string, want, got any) (found []difference) {
	if reflect.DeepEqual(want, got) {
		return nil
	}
	wantMap, wantIsMap := want.(map[string]any)
	gotMap, gotIsMap := got.(map[string]any)
	wantList, _ := want.([]any)
	gotList, _ := got.([]any)
	switch {
	case (wantIsMap && gotIsMap) || (len(wantMap) > 0 && got == nil) || (len(gotMap) > 0 && want == nil):
		if path != "" {
			path += "."
		}
		for _, key := range sets.List(sets.KeySet(wantMap).Union(sets.KeySet(gotMap))) {
			if key == "managedFields" && path == "metadata." {
				found = append(found, difference{path + key, wantMap[key], gotMap[key]})
			} else {
				found = append(found, differences(path+key, wantMap[key], gotMap[key])...)
			}
		}
	case len(wantList) > 0 && len(wantList) == len(gotList):
		for i := range wantList {
			found = append(found, differences(fmt.Sprintf("%s[%d]", path, i), wantList[i], gotList[i])...)
		}
	default:
		found = append(found, difference{path, want, got})
	}
	return found
}

// comparison is Helm's cluster and Pinion's after a stage.
type comparison struct {
	want, got snapshot
	// wantBefore and gotBefore are from before the stage, and nil for a first one.
	wantBefore, gotBefore snapshot
	// generated reports whether the chart makes a field's value up anew in each rendering.
	generated func(kind, name, path string) bool
	// uninstalled is true if the release's history must be gone too.
	uninstalled bool
}

// faults describes each difference that is not allowed.
func (c comparison) faults() (faults []string) {
	for name := range sets.KeySet(c.want).Union(sets.KeySet(c.got)) {
		want, got := c.want[name], c.got[name]
		switch {
		case !c.uninstalled && ((want != nil && isHistory(want)) || (got != nil && isHistory(got))):
		case got == nil:
			faults = append(faults, fmt.Sprintf("%s is missing", name))
		case want == nil && !isKeptKey(got):
			faults = append(faults, fmt.Sprintf("%s is not on Helm's cluster", name))
		case want != nil:
			for _, d := range differences("", want.Object, got.Object) {
				switch {
				case mayDiffer(got, d):
				case !d.inBoth() || !c.generated(got.GetKind(), got.GetName(), d.path):
					faults = append(faults, fmt.Sprintf("%s has %s", name, d))
				case changed(name, d.path, c.gotBefore, c.got) && !changed(name, d.path, c.wantBefore, c.want):
					faults = append(faults, fmt.Sprintf("%s has a new value at %s, where Helm kept the old one", name, d.path))
				}
			}
		}
	}
	slices.Sort(faults)
	return faults
}

func changed(name objectName, path string, before, after snapshot) bool {
	return before[name] == nil ||
		slices.ContainsFunc(differences("", before[name].Object, after[name].Object), func(d difference) bool { return d.path == path })
}
