package manifest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// The file is written twice, before and after, so the expected bytes owe nothing to the parser.
func TestEditOfRandomFiles(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		before := pick("", "\ufeff")
		after := before
		var changes []Change
		for i := range 1 + random.IntN(6) {
			cluster := fmt.Sprint("c", i)
			scalar := pick("", "!!str ", "&a ") + pick("§", "v§", `"§"`, "'v§'")
			document := pick(
				spelled(pick(" ", "\t", "  # 1.0.0 é\n     ")+scalar+pick("", " ", " # 1.0.0")),
				spelled(" "+pick("|", ">-", "|+ # 1.0.0")+"\n    §"),
				strings.Replace(flowPin, "§", scalar, 1)+"\n",
				"kind: List\nitems:\n-\n"+indented(spelled(" "+scalar))+"\n",
			)
			var text strings.Builder
			for line := range strings.Lines(pick("---\n", "--- # 東京\n", "---\nversion: 1.0.0\n---\n") + strings.Replace(document, "east", cluster, 1)) {
				text.WriteString(strings.TrimSuffix(line, "\n") + pick("\n", "\r\n"))
			}
			from, to := pick("1.0.0", "10.20.30-rc.1+b"), pick("2.0.0", "1.10.0-alpha.11")
			if random.IntN(3) == 0 {
				to = from
			} else {
				changes = append(changes, Change{Key{cluster, "hello"}, v1alpha1.Version(from), v1alpha1.Version(pick("", "v") + to)})
			}
			before += strings.Replace(text.String(), "§", from, 1)
			after += strings.Replace(text.String(), "§", to, 1)
		}
		got, made := read(t, files{"p.yaml": before}.at(""), ".").Edit(changes)
		if len(changes) == 0 {
			after = ""
		}
		if string(got["p.yaml"]) != after || !cmp.Equal(made, changes) {
			t.Fatalf("seed %d: made %v of %v in %q:\n%s", seed, made, changes, before, cmp.Diff(after, string(got["p.yaml"])))
		}
	}
}

// A pin without a Problem can be edited, no other pin changes, and editing it back restores every byte.
func FuzzEdit(f *testing.F) {
	for _, text := range forms {
		f.Add(strings.ReplaceAll(text, "§", "1.0.0"), "")
	}
	f.Add(basePin, "namespace: east\nresources: [p.yaml]\npatches:\n- target: {kind: AddOnPin}\n  patch: |\n"+indented(strings.ReplaceAll(replaceVersion, "§", "1.1.0")))
	f.Fuzz(func(t *testing.T, text, kustomization string) {
		original := map[string]string{"p.yaml": text, "kustomization.yaml": kustomization}
		with := func(edited map[string][]byte) *Tree {
			fsys := fstest.MapFS{}
			for name, text := range original {
				fsys[name] = &fstest.MapFile{Data: []byte(text)}
			}
			for name, data := range edited {
				fsys[name].Data = data
			}
			return read(t, fsys, ".")
		}
		const to = "987.6.5-fuzz"
		tree := with(nil)
		for key, pin := range tree.Pins() {
			if pin.Problem != "" || version.Same(pin.Version, to) {
				continue
			}
			edited, made := tree.Edit([]Change{{key, pin.Version, to}})
			if len(made) != 1 || len(edited) != 1 {
				t.Fatalf("%v has no problem, but was not edited", key)
			}
			next := with(edited)
			want, got := tree.Pins(), next.Pins()
			if want[key] = got[key]; !version.Same(got[key].Version, to) || !cmp.Equal(want, got) {
				t.Fatalf("after the edit: %v", got)
			}
			back, _ := next.Edit([]Change{{key, to, pin.Version}})
			// An escape in the version itself is not restored.
			if was := original[pin.File]; string(back[pin.File]) != was && !strings.Contains(was, `\`) {
				t.Fatalf("edited back to %q", back)
			}
		}
	})
}
