package assets

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestEntryIsFilledOnceAndWhole(t *testing.T) {
	entry := filepath.Join(t.TempDir(), "entry")
	failure := errors.New("cut short")
	err := ensure(t.Context(), entry, io.Discard, func(out, _ string) error {
		return errors.Join(os.WriteFile(filepath.Join(out, "half"), nil, 0o600), failure)
	})
	if !errors.Is(err, failure) || exists(entry) {
		t.Fatalf("after a failed fill: error %v, entry exists: %t", err, exists(entry))
	}

	var fills atomic.Int32
	var askers sync.WaitGroup
	for range 4 {
		askers.Go(func() {
			err := ensure(t.Context(), entry, io.Discard, func(out, _ string) error {
				fills.Add(1)
				return os.WriteFile(filepath.Join(out, "whole"), nil, 0o600)
			})
			if err != nil || !exists(filepath.Join(entry, "whole")) || exists(filepath.Join(entry, "half")) {
				t.Errorf("the entry is not whole; error: %v", err)
			}
		})
	}
	askers.Wait()
	if fills.Load() != 1 {
		t.Errorf("filled %d times", fills.Load())
	}
}

func TestFetchControlPlane(t *testing.T) {
	// Arguments 3 and 4 are --prefix and its value.
	const micromamba = `/bin/mkdir -p "$4/bin"; for p in kube-apiserver kube-controller-manager kube-scheduler kubectl; do : > "$4/bin/$p"; done`
	for _, tc := range []struct {
		name       string
		given      []Program // in KUBEBUILDER_ASSETS
		micromamba string
		wantDirs   int
		wantText   string // in the progress or the error
	}{
		{name: "a full KUBEBUILDER_ASSETS needs nothing else", given: programs, wantDirs: 1},
		{name: "an envtest folder is completed", given: []Program{APIServer, Kubectl}, micromamba: micromamba, wantDirs: 2, wantText: "lacks kube-controller-manager, kube-scheduler"},
		{name: "a folder without an API server is a mistake", given: []Program{Kubectl}, wantText: "which has no kube-apiserver"},
		{name: "micromamba is used when present", micromamba: micromamba, wantDirs: 1, wantText: "from conda-forge"},
		{name: "a failed install is shown", micromamba: "echo nothing provides it; exit 1", wantText: "nothing provides it"},
		{name: "with no tools the choices are named", wantText: "install Go or micromamba"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			path, given := t.TempDir(), ""
			if tc.micromamba != "" {
				writeScript(t, filepath.Join(path, "micromamba"), tc.micromamba)
			}
			if tc.given != nil {
				given = t.TempDir()
			}
			for _, program := range tc.given {
				writeScript(t, filepath.Join(given, string(program)), "")
			}
			t.Setenv("PATH", path)
			t.Setenv("KUBEBUILDER_ASSETS", given)
			t.Setenv(CacheVariable, t.TempDir())

			var text strings.Builder
			plane, err := FetchControlPlane(t.Context(), &text)
			dirs := 0
			if err != nil {
				text.WriteString(err.Error())
			} else {
				dirs = len(plane.Dirs())
			}
			if dirs != tc.wantDirs || !strings.Contains(text.String(), tc.wantText) {
				t.Errorf("got %v and %q, want %d folders and %q", plane, &text, tc.wantDirs, tc.wantText)
			}
		})
	}
}

func TestBundleHoldsWhatWouldBeFetched(t *testing.T) {
	root := t.TempDir()
	if err := BundleOCMCRDs(t.Context(), root); err != nil {
		t.Fatal(err)
	}
	dirs, err := filepath.Glob(filepath.Join(root, BundleDir, "*"))
	if err != nil || len(dirs) != 1 {
		t.Fatalf("got the folders %v and the error %v, want one", dirs, err)
	}
	bundled, bundleErr := readBundle(dirs[0])
	fetched, fetchErr := FetchOCMCRDs(t.Context(), io.Discard)
	if err := errors.Join(bundleErr, fetchErr); err != nil || !slices.EqualFunc(bundled, fetched, bytes.Equal) {
		t.Errorf("the %d bundled CRDs are not the %d fetched ones; error: %v", len(bundled), len(fetched), err)
	}
	if _, err := readBundle(t.TempDir()); err == nil || !strings.Contains(err.Error(), "unpack the package again") {
		t.Errorf("with files missing: got %v", err)
	}
}

func TestSourceVersionIsTheOneBuilt(t *testing.T) {
	if !bytes.Contains(sourceMod, []byte("k8s.io/kubernetes v"+sourceVersion+" ")) {
		t.Errorf("controlplane.mod does not require Kubernetes %s", sourceVersion)
	}
}

func writeScript(t *testing.T, path, body string) {
	t.Helper()
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
}
