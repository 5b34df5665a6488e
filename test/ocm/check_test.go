//go:build linux

package ocm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/test/internal/ocmbed"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

func needOCM(t *testing.T) {
	t.Helper()
	if fleet == nil {
		t.Skip(skipped)
	}
}

func hub() client.WithWatch { return fleet.Clients[sandbox.Hub] }

func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, ocmbed.Poll(t.Context(), check))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func differs[T any](what string, got, want T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return nil
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if err := differs(what, got, want); err != nil {
		t.Error(err)
	}
}

func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func refused(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("the request was accepted; want a refusal that says %q", phrases)
	}
	says(t, err.Error(), phrases...)
}

// timed logs how long something takes.
func timed(t *testing.T, what string, do func()) {
	t.Helper()
	start := time.Now()
	do()
	t.Logf("%s: %.2f s", what, time.Since(start).Seconds())
}

type object[T any] interface {
	*T
	client.Object
}

// await waits until an object exists and passes check, which may be nil.
func await[T any, P object[T]](t *testing.T, c client.Client, namespace, name string, check func(P) error) (o P) {
	t.Helper()
	eventually(t, func() error {
		o = new(T)
		if err := c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, o); err != nil || check == nil {
			return err
		}
		return check(o)
	})
	return o
}

func awaitGone(t *testing.T, c client.Client, o client.Object) {
	t.Helper()
	eventually(t, func() error {
		if err := c.Get(t.Context(), client.ObjectKeyFromObject(o), o); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("%T %s is not gone", o, o.GetName())
	})
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// run runs one of the sandbox's programs, and returns its output.
func run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	cmd := fleet.Command(t.Context(), program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

func apply(t *testing.T, cluster, manifest string) {
	t.Helper()
	run(t, manifest, "kubectl", "--context", cluster, "apply", "--validate=false", "-f", "-")
}
