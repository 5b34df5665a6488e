package upgrade

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/internal/hubtest"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

var (
	must       = hubtest.Must
	eventually = hubtest.Eventually
)

// build is a folder of Pinion's programs, and their version.
type build = sandbox.Release

func buildIn(t *testing.T, dir string) build {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), filepath.Join(dir, "pinion"), "--version").Output()
	must(t, err)
	return build{Dir: dir, Version: strings.TrimSpace(strings.TrimPrefix(string(output), "pinion version "))}
}

// pin names an AddOnPin. On its cluster the add-on has a namespace of the same name.
type pin struct{ cluster, addOn string }

func (p pin) String() string        { return p.cluster + "/" + p.addOn }
func (p pin) key() client.ObjectKey { return client.ObjectKey{Namespace: p.cluster, Name: p.addOn} }

type fleet struct {
	*sandbox.Sandbox
	released, current build
	hub               client.Client
	spokes            map[string]client.Client
}

func startFleet(t *testing.T, releasedDir string) *fleet {
	log.SetLogger(logr.Discard())
	binDir, err := sandboxtest.Build()
	must(t, err)
	f := &fleet{released: buildIn(t, releasedDir), current: buildIn(t, binDir), spokes: map[string]client.Client{}}
	if f.current.Version == f.released.Version {
		t.Fatalf("this source has the release's version, %s, so its hub would offer no new agent: raise it in internal/buildinfo and Chart.yaml", f.current.Version)
	}
	f.Sandbox = sandboxtest.Start(t, sandbox.Options{Clusters: 2, Earlier: &f.released, StableFor: stableFor})
	f.hub, err = sandbox.NewClient(f.Config(sandbox.Hub))
	must(t, err)
	for _, name := range f.Clusters() {
		f.spokes[name], err = sandbox.NewClient(f.Config(name))
		must(t, err)
	}
	return f
}

// pinion runs a build's command line.
func (f *fleet) pinion(t *testing.T, b build, args ...string) string {
	t.Helper()
	output, err := f.Command(t.Context(), filepath.Join(b.Dir, "pinion"), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("pinion %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// runs ends the test unless these processes are of this build.
func (f *fleet) runs(t *testing.T, b build, names ...string) {
	t.Helper()
	for _, name := range names {
		path, err := f.Executable(name)
		must(t, err)
		if filepath.Dir(path) != b.Dir {
			t.Fatalf("%s runs %s, want a program in %s", name, path, b.Dir)
		}
	}
}

// edit merges JSON into a pin's spec.
func (f *fleet) edit(t *testing.T, p pin, spec string) {
	t.Helper()
	object := &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: p.cluster, Name: p.addOn}}
	must(t, f.hub.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))))
}

// await returns a pin's status once that answers its spec with this state and this current version.
func (f *fleet) await(t *testing.T, p pin, state v1alpha1.State, current v1alpha1.Version, also ...func(v1alpha1.AddOnPinStatus) bool) v1alpha1.AddOnPinStatus {
	t.Helper()
	var got v1alpha1.AddOnPin
	eventually(t, fmt.Sprintf("%s is %s at %s", p, state, current), func(ctx context.Context) error {
		got = v1alpha1.AddOnPin{}
		if err := f.hub.Get(ctx, p.key(), &got); err != nil {
			return err
		}
		s := got.Status
		done := got.Current() && s.State == state && s.CurrentVersion == current && !s.Recovery.Running()
		for _, holds := range also {
			done = done && holds(s)
		}
		if !done {
			return fmt.Errorf("it is %s at %s, as %s: %s", s.State, s.CurrentVersion, s.Reason, s.Message)
		}
		return nil
	})
	return got.Status
}

func because(reason v1alpha1.Reason) func(v1alpha1.AddOnPinStatus) bool {
	return func(s v1alpha1.AddOnPinStatus) bool { return s.Reason == reason }
}
