package version_test

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Any three texts sort one way, and versions that differ share neither a place, a tag nor a name.
func FuzzOrder(f *testing.F) {
	f.Add("1.9.0", "v1.10.0-rc.1", "1.10.0+a")
	f.Add("1.0.0+a", "1.0.0+A", "nonsense")
	f.Add("1.0.0-2", "1.0.0-10", "1.0.0-1a")
	f.Add("1.0.0-9", "1.0.0-18446744073709551616", "1.0.0--1")
	f.Add("1.0.0-a.-", "1.0.0-a", "1.0.0+"+strings.Repeat("b", 300))
	f.Fuzz(func(t *testing.T, x, y, z string) {
		all := []v1alpha1.Version{v1alpha1.Version(x), v1alpha1.Version(y), v1alpha1.Version(z)}
		if version.Sort(all); !slices.IsSortedFunc(all, version.Compare) {
			t.Fatalf("sorted to %q", all)
		}
		for _, a := range all {
			for _, b := range all {
				order := version.Compare(a, b)
				if cmp.Compare(order, 0) != cmp.Compare(0, version.Compare(b, a)) || (version.Lower(a, b) && order >= 0) {
					t.Fatalf("%q and %q have no one order", a, b)
				}
				for _, c := range all {
					if order < 0 && version.Compare(b, c) < 0 && version.Compare(a, c) >= 0 {
						t.Fatalf("%q < %q < %q, but not the first before the last", a, b, c)
					}
				}
				a, errA := version.Parse(a)
				b, errB := version.Parse(b)
				if errA != nil || errB != nil {
					continue
				}
				name, same := version.ObjectName("hello", a), a == b
				if (order == 0) != same || (version.Tag(a) == version.Tag(b)) != same || (name == version.ObjectName("hello", b)) != same {
					t.Fatalf("%q and %q are confused", a, b)
				}
				if faults := validation.IsDNS1123Subdomain(name); len(a) <= 128 && len(faults) > 0 {
					t.Fatalf("%q has the name %q: %s", a, name, faults)
				}
			}
		}
	})
}

var faultAt = regexp.MustCompile(` at position (\d+)\. Write one such as[^\\]*$`)

// A range is refused with a position inside it and holds nothing, or combines as sets do.
func FuzzRange(f *testing.F) {
	for _, seed := range []string{"", ">=1.2.0 <2.0.0", "1.31.x", "^1.2 || ~3", "1.0 - 2.0", ">= 1.2, !=1.5.0", "=>1 <", "1.2.3 ||"} {
		f.Add(seed, "1.5.0-rc.1+b")
	}
	f.Fuzz(func(t *testing.T, text, typed string) {
		r, v := v1alpha1.Range(text), v1alpha1.Version(typed)
		in := version.In(v, r)
		if _, err := version.ParseRange(r); err != nil {
			found := faultAt.FindStringSubmatch(err.Error())
			if found == nil || in {
				t.Fatalf("%q holds %q: %t, with the error %v", r, v, in, err)
			}
			if position, _ := strconv.Atoi(found[1]); position < 1 || position > len(r) {
				t.Fatalf("the fault is outside the text: %v", err)
			}
			return
		}
		v, err := version.Parse(v)
		if err != nil {
			if in {
				t.Fatalf("%q holds %q, which is no version", r, typed)
			}
			return
		}
		if in != version.In(v, " "+r+"\n") {
			t.Fatalf("spaces change whether %q holds %q", r, v)
		}
		// The library bounds a range's length and its alternatives.
		if strings.TrimSpace(text) == "" || len(r)+len(v) > 60 {
			return
		}
		exactly, below := v1alpha1.Range("="+v), v1alpha1.Range("<"+v)
		if !version.In(v, r+" || "+exactly) || version.In(v, r+" || "+below) != in {
			t.Fatalf("%q holds %q: %t, which its unions contradict", r, v, in)
		}
	})
}
