//go:build linux

package scale_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/scale"
)

var (
	versions   = flag.Int("versions", 20, "how many of BenchmarkAdmission's 1,000 releases each add-on has")
	selectable = flag.Bool("selectable", true, "whether BenchmarkAdmission's hub can select releases by add-on, which Kubernetes 1.30 cannot")
)

// BenchmarkAdmission times dry runs as their client sees them, on a hub with 1,000 releases.
// Give it enough of them for a 99th percentile, as with -benchtime 200x.
//
// A Lease is renewed before each, as on any hub with a fleet. The API server must then ask etcd
// whether its cache of releases is current, which it does at most ten times a second. So requests
// are timed both apart and back to back.
func BenchmarkAdmission(b *testing.B) {
	const releases, pinned = 1000, "addon-0"
	f, ctx := startHub(b), b.Context()
	must(b, f.Join(ctx, "edge-", 1))
	must(b, f.StartAgents(ctx, time.Millisecond))
	must(b, scale.Each(ctx, releases, func(ctx context.Context, i int) error {
		return f.Client.Create(ctx, scale.Release(fmt.Sprint("addon-", i / *versions), v1alpha1.Version(fmt.Sprintf("1.%d.0", i%*versions))))
	}))
	must(b, f.Install(ctx, pinned, "1.0.0"))
	if !*selectable {
		unselectable(b, f)
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "another-writer"}}
	must(b, f.Client.Create(ctx, lease))
	_, err := f.Settle(ctx)
	must(b, err)

	pinTo := func(v string) error {
		pin := &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: f.Clusters[0], Name: pinned}}
		return f.Client.Patch(ctx, pin, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"desiredVersion":%q}}`, v)), client.DryRunAll)
	}
	for _, request := range []struct {
		name    string
		refused bool
		send    func() error
	}{
		{"accepted pin", false, func() error { return pinTo("1.1.0") }},
		{"refused pin", true, func() error { return pinTo("9.9.9") }},
		{"new release", false, func() error { return f.Client.Create(ctx, scale.Release(pinned, "2.0.0"), client.DryRunAll) }},
	} {
		for _, pace := range []struct {
			name string
			gap  time.Duration
		}{{"apart", 110 * time.Millisecond}, {"back to back", 0}} {
			b.Run(request.name+"/"+pace.name, func(b *testing.B) {
				var took []time.Duration
				for b.Loop() {
					time.Sleep(pace.gap)
					lease.Spec.RenewTime = new(metav1.NowMicro())
					must(b, f.Client.Update(ctx, lease))
					began := time.Now()
					err := request.send()
					took = append(took, time.Since(began))
					if (err != nil) != request.refused || (err != nil && !apierrors.IsInvalid(err)) {
						b.Fatalf("got %v", err)
					}
				}
				slices.Sort(took)
				b.ReportMetric(0, "ns/op")
				for _, p := range []int{50, 99} {
					b.ReportMetric(took[(len(took)*p+99)/100-1].Seconds()*1000, fmt.Sprintf("p%d-ms", p))
				}
			})
		}
	}
}
