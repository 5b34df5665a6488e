package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const (
	header = "apiVersion: lifecycle.open-cluster-management.io/v1alpha1\nkind: AddOnPin\n"
	// In these texts, § stands for the version that is edited.
	eastPin  = header + "metadata:\n  name: hello\n  namespace: east\nspec:\n  desiredVersion: §\n"
	flowPin  = `{apiVersion: lifecycle.open-cluster-management.io/v1alpha1, kind: AddOnPin, metadata: {name: hello, namespace: east, annotations: {by: "Zoë 東京 🙂 1.0.0"}}, spec: {desiredVersion: §}}`
	jsonPin  = "{\n\t\"apiVersion\": \"lifecycle.open-cluster-management.io\\/v1alpha1\",\n\t\"kind\": \"AddOnPin\",\n\t\"metadata\": {\"name\": \"hello\", \"namespace\": \"east\", \"annotations\": {\"a\": \"\\ud83d\\ude42\"}}, \"spec\":{\"desiredVersion\":\"§\"}\n}"
	basePin  = header + "metadata:\n  name: hello\nspec:\n  desiredVersion: 1.0.0\n"
	patchPin = header + "metadata:\n  name: hello\nspec:\n  desiredVersion: §\n"
)

var (
	east    = Key{"east", "hello"}
	upgrade = Change{east, "1.0.0", "1.10.0-rc.1+b"}
)

type files map[string]string

func (f files) at(v string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(text, "§", v))}
	}
	return fsys
}

func read(t testing.TB, fsys fs.FS, root string) *Tree {
	t.Helper()
	tree, err := Read(fsys, root, &Cache{})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func spelled(v string) string { return strings.Replace(eastPin, " §", v, 1) }

var forms = map[string]string{
	"plain":                    eastPin,
	"no final line end":        strings.TrimSpace(eastPin),
	"CRLF":                     strings.ReplaceAll(eastPin, "\n", "\r\n"),
	"CR":                       strings.ReplaceAll(eastPin, "\n", "\r"),
	"mixed line ends":          strings.Replace(eastPin, "\n", "\r\n", 3),
	"byte-order mark":          "\ufeff" + flowPin,
	"Unicode line breaks":      "a: \"x\u2028y\u0085z\"\n---\n" + eastPin,
	"flow":                     flowPin,
	"JSON":                     "\t" + jsonPin,
	"JSON List":                `{"kind": "List", "apiVersion": "v1", "items": [` + jsonPin + "]}",
	"List":                     "apiVersion: v1\nkind: List\nitems:\n- " + flowPin + "\n",
	"misspelt List":            "kind: list\nitems:\n- " + flowPin + "\n",
	"documents":                "# 1.0.0\n---\n---\nkind: ConfigMap\ndata: {desiredVersion: 1.0.0}\n...\n---\n" + eastPin + "---\n" + strings.NewReplacer("east", "west", "§", "1.0.0").Replace(eastPin),
	"tabs and a comment":       spelled("\t§\t# was 1.0.0"),
	"leading v":                spelled(" v§"),
	"single quotes":            spelled(" '§'"),
	"double quotes":            spelled(` "v§"`),
	"next line":                spelled(" # 1.0.0\n    §"),
	"literal":                  spelled(" |- # 1.0.0\n    §"),
	"folded":                   spelled(" >\n    §"),
	"tag":                      spelled(" !!str §"),
	"anchor without an alias":  spelled(" &v1-0-0 !!str # 1.0.0\n    \"§\""),
	"version over a merge key": "x: &d {desiredVersion: 1.0.0}\n" + spelled(" §\n  <<: *d"),
}

// wantEdit checks that upgrade changes each § and nothing else.
func wantEdit(t *testing.T, f files, root string) {
	t.Helper()
	tree := read(t, f.at("1.0.0"), root)
	want := map[string][]byte{}
	for name, file := range f.at(string(upgrade.To)) {
		if strings.Contains(f[name], "§") {
			want[name] = file.Data
		}
	}
	for range 2 {
		got, made := tree.Edit([]Change{upgrade})
		if diff := cmp.Diff(want, got); diff != "" || len(made) != 1 {
			t.Fatalf("made %v of %+v, unread %q:\n%s", made, tree.Pins(), tree.Unread(), diff)
		}
	}
}

func TestEditChangesOnlyTheVersion(t *testing.T) {
	for name, text := range forms {
		t.Run(name, func(t *testing.T) { wantEdit(t, files{"a/pins.YML": text}, ".") })
	}
}

func TestEditKeepsUTF16(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		saved := func(v string) []byte {
			data, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes([]byte(strings.ReplaceAll(flowPin, "§", v)))
			if err != nil {
				t.Fatal(err)
			}
			return data
		}
		got, _ := read(t, fstest.MapFS{"p.yaml": {Data: saved("1.0.0")}}, ".").Edit([]Change{upgrade})
		if !bytes.Equal(got["p.yaml"], saved(string(upgrade.To))) {
			t.Errorf("got %q", got)
		}
	}
}

func TestEditReplacesAnEscapedVersion(t *testing.T) {
	got, _ := read(t, files{"p.json": jsonPin}.at(`1.0.0\u002bb`), ".").Edit([]Change{{east, "1.0.0+b", "2.0.0"}})
	if want := strings.ReplaceAll(jsonPin, "§", "2.0.0"); string(got["p.json"]) != want {
		t.Errorf("got %q", got)
	}
}

func TestEditSkipsChangesThatDoNotApply(t *testing.T) {
	tree := read(t, files{"p.yaml": eastPin}.at("1.0.0"), ".")
	skipped := []Change{{east, "0.9.0", "2.0.0"}, {east, "1.0.0", "v1.0.0"}, {east, "1.0.0", "2.0.0\nx: y"}, {Key{"west", "hello"}, "1.0.0", "2.0.0"}}
	if got, made := tree.Edit(skipped); len(got)+len(made) > 0 {
		t.Errorf("got %q, %v", got, made)
	}
	if _, made := tree.Edit(append(skipped, upgrade, Change{east, "1.0.0", "3.0.0"})); !cmp.Equal(made, []Change{upgrade}) {
		t.Errorf("made %v", made)
	}
}

func TestEditRefusesARewriteThatChangesMore(t *testing.T) {
	tree := read(t, files{"p.yaml": spelled(" § # 1.0.0")}.at("1.0.0"), ".")
	pin := tree.pins[east]
	pin.span = span{pin.span.start + len("1.0.0 # "), pin.span.end + len("1.0.0 # ")}
	tree.pins[east] = pin
	if got, made := tree.Edit([]Change{upgrade}); len(got)+len(made) > 0 {
		t.Errorf("got %q, %v", got, made)
	}
}

func TestMissingRoot(t *testing.T) {
	if _, err := Read(files{"a/p.yaml": eastPin}.at("1.0.0"), "b", &Cache{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkTenThousandPins(b *testing.B) {
	many, overlays := files{}, files{"base/p.yaml": basePin, "base/kustomization.yaml": "resources: [p.yaml]"}
	var documents, items []string
	var changes []Change
	for i := range 10_000 {
		cluster := fmt.Sprint("c", i)
		many[cluster+"/p.yaml"] = strings.Replace(eastPin, "east", cluster, 1)
		overlays[cluster+"/p.yaml"] = patchPin
		overlays[cluster+"/kustomization.yaml"] = "resources: [../base]\npatches: [{path: p.yaml}]\nnamespace: " + cluster
		documents = append(documents, many[cluster+"/p.yaml"])
		items = append(items, strings.Replace(flowPin, "east", cluster, 1))
		changes = append(changes, Change{Key{cluster, "hello"}, "1.0.0", "2.0.0"})
	}
	for name, f := range map[string]files{
		"files": many, "overlays": overlays, "one file": {"p.yaml": strings.Join(documents, "---\n")},
		"one line": {"p.yaml": "{kind: List, items: [" + strings.Join(items, ",") + "]}"},
	} {
		b.Run(name, func(b *testing.B) {
			fsys := onDisk(b, f.at("1.0.0"))
			for b.Loop() {
				if _, made := read(b, fsys, ".").Edit(changes); len(made) != len(changes) {
					b.Fatalf("made %d changes", len(made))
				}
			}
		})
	}
}

// onDisk writes files out, since a MapFS takes as long to list one folder as all of them.
func onDisk(t testing.TB, fsys fstest.MapFS) fs.FS {
	dir := t.TempDir()
	for name, file := range fsys {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, file.Data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return os.DirFS(dir)
}
