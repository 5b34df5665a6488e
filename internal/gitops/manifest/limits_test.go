package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pinion-fleet/pinion/internal/limittest"
	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

func TestLimits(t *testing.T) {
	pin := strings.ReplaceAll(eastPin, "§", "1.0.0")
	finds := func(t *testing.T, fsys fstest.MapFS, pins int) {
		t.Helper()
		if tree := read(t, fsys, "."); len(tree.Pins()) != pins {
			t.Errorf("found %d pins of %d, and passed over %.300q", len(tree.Pins()), pins, tree.Unread())
		}
	}
	refuses := func(t *testing.T, fsys fstest.MapFS, says string) {
		t.Helper()
		if _, err := Read(fsys, ".", &Cache{}); !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v", err)
		}
	}
	// beside returns a tree of the pin and so many copies of one file.
	beside := func(copies int, name string, data []byte) fstest.MapFS {
		fsys, file := fstest.MapFS{"pin.yaml": {Data: []byte(pin)}}, &fstest.MapFile{Data: data}
		for i := range copies {
			fsys[fmt.Sprint(i, name)] = file
		}
		return fsys
	}

	limittest.Run(t, "the largest file of pins is read", 768, func(t *testing.T) {
		var data []byte
		pins := 0
		for ; len(data) < MaxFileSize-2*len(pin); pins++ {
			data = fmt.Appendf(data, "%s---\n", strings.Replace(pin, "east", fmt.Sprint("east-", pins), 1))
		}
		finds(t, fstest.MapFS{"pins.yaml": {Data: append(data, bytes.Repeat([]byte("#"), MaxFileSize-len(data))...)}}, pins)
	})
	limittest.Run(t, "far larger files are passed over unread", 128, func(t *testing.T) {
		finds(t, beside(100, ".yaml", make([]byte, 8*MaxFileSize)), 1)
	})
	limittest.Run(t, "the most YAML is read", 96, func(t *testing.T) {
		finds(t, beside(MaxTreeSize/MaxFileSize, ".yaml", bytes.Repeat([]byte("#"), MaxFileSize-len(pin))), 1)
	})
	limittest.Run(t, "far more YAML is refused", 96, func(t *testing.T) {
		refuses(t, beside(1000*MaxTreeSize/MaxFileSize, ".yaml", bytes.Repeat([]byte("#"), MaxFileSize)), "256 MiB")
	})
	// A list of a thousand values, in all.
	thousand := []byte("- AddOnPin\n" + strings.Repeat("- x\n", 998))
	limittest.Run(t, "the most values are read", 768, func(t *testing.T) {
		finds(t, beside(MaxValues/1000-1, ".yaml", thousand), 1)
	})
	limittest.Run(t, "far more values are refused", 768, func(t *testing.T) {
		refuses(t, beside(30*MaxValues/1000, ".yaml", thousand), "keys and values")
	})
	limittest.Run(t, "the most files are read", 192, func(t *testing.T) {
		finds(t, beside(MaxFiles-2, "", nil), 1) // with the pin and the root
	})
	limittest.Run(t, "twice as many are refused", 256, func(t *testing.T) {
		refuses(t, beside(2*MaxFiles, "", nil), "files and folders")
	})

	aliased := func(thousands int) fstest.MapFS {
		text := fmt.Sprintf("a: &a [%s]\nb: [%s]\n%s", strings.Repeat("x,", 999), strings.Repeat("*a,", thousands), pin)
		return fstest.MapFS{"pin.yaml": {Data: []byte(text)}}
	}
	limittest.Run(t, "aliases may expand to the limit, and no further", 96, func(t *testing.T) {
		finds(t, aliased(yamlfile.MaxAliasValues/1000), 1)
		finds(t, aliased(yamlfile.MaxAliasValues/1000+1), 0)
		finds(t, aliased(100*yamlfile.MaxAliasValues/1000), 0)
	})

	overlaid := func(clusters, addOns int) fstest.MapFS {
		f := files{"base/kustomization.yaml": "resources: [pins.yaml]"}
		for i := range addOns {
			f["base/pins.yaml"] += strings.Replace(basePin, "hello", fmt.Sprint("hello-", i), 1) + "---\n"
		}
		for i := range clusters {
			f[fmt.Sprintf("c%d/kustomization.yaml", i)] = fmt.Sprintf("namespace: c%d\nresources: [../base]", i)
		}
		return f.at("")
	}
	limittest.Run(t, "a thousand clusters are built", 256, func(t *testing.T) {
		finds(t, overlaid(1000, 3), 3000)
	})
	limittest.Run(t, "too many steps of kustomize are refused before it starts", 256, func(t *testing.T) {
		refuses(t, overlaid(130, 1500), "steps")
	})
	limittest.Run(t, "far more steps are refused", 768, func(t *testing.T) {
		refuses(t, overlaid(2000, 2000), "steps")
	})
	limittest.Run(t, "too many values for one run of kustomize are refused", 192, func(t *testing.T) {
		large := pin + "  values: {a: [" + strings.Repeat("x,", MaxBatchValues) + "]}"
		refuses(t, files{"kustomization.yaml": "namespace: east\nresources: [p.yaml]", "p.yaml": large}.at(""), "at once")
	})
}
