package advice

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/test/pintest"
)

// threeClusters has hello 1.1.0 on a, b and c, and logs 1.1.0 on a.
func threeClusters(t *testing.T) Fleet {
	cluster := func(name, kubernetes string) (c clusterv1.ManagedCluster) {
		c.Name, c.Status.Version.Kubernetes = name, kubernetes
		return c
	}
	pin := func(cluster, addOn string) v1alpha1.AddOnPin { return *pintest.New(pintest.At(cluster, addOn)) }
	return Fleet{
		Clusters: []clusterv1.ManagedCluster{cluster("a", "v1.31.2-eks"), cluster("b", "v1.31.0"), cluster("c", "v1.30.0")},
		Pins:     []v1alpha1.AddOnPin{pin("a", "hello"), pin("b", "hello"), pin("c", "hello"), pin("a", "logs")},
		Catalogs: pintest.Typed[v1alpha1.AddOnCatalog](t,
			`metadata: {name: hello}, spec: {recommended: [{kubernetesVersion: 1.31.x, version: 1.2.0}, {version: 1.0.0}]}`,
			`metadata: {name: logs}, spec: {recommended: [{kubernetesVersion: 1.31.x, version: v1.1.0}]}`,
			`metadata: {name: plain}`),
		Releases: pintest.Typed[v1alpha1.AddOnRelease](t,
			`spec: {addOn: hello, version: 1.0.0, helm: {}}`,
			`spec: {addOn: hello, version: 1.1.0, helm: {values: {color: red, size: 2}}}`,
			`spec: {addOn: hello, version: 1.2.0, helm: {values: {size: 3}}}`),
	}
}

func TestOnlyClustersWithSomethingToDoAreBehind(t *testing.T) {
	for name, tc := range map[string]struct {
		spec v1alpha1.AddOnRolloutSpec
		want string
	}{
		"upgrades":                    {v1alpha1.AddOnRolloutSpec{}, "[{hello 1.1.0 1.2.0 [a b]}] <nil>"},
		"installs and rollbacks too":  {v1alpha1.AddOnRolloutSpec{Install: true, AllowRollback: true}, "[{hello 1.1.0 1.2.0 [a b]} {hello 1.1.0 1.0.0 [c]} {logs  1.1.0 [b]}] <nil>"},
		"an add-on that is not":       {v1alpha1.AddOnRolloutSpec{Targets: []v1alpha1.RolloutTarget{{AddOn: "logs"}}}, "[] <nil>"},
		"an add-on with no such list": {v1alpha1.AddOnRolloutSpec{Targets: []v1alpha1.RolloutTarget{{AddOn: "plain"}}}, "[] plain has no recommended versions: set spec.recommended in its AddOnCatalog, or spec.discover"},
	} {
		if got := fmt.Sprint(threeClusters(t).BehindRecommended(&tc.spec)); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestARolloutWarnsOnceOfEachLossOfValues(t *testing.T) {
	warning := func(clusters string, to v1alpha1.Version, paths ...string) string {
		return clusters + ": " + (&DroppedValues{AddOn: "hello", From: "1.1.0", To: to, Paths: paths}).Warning()
	}
	for name, tc := range map[string]struct {
		to            v1alpha1.Version
		allowRollback bool
		want          []string
	}{
		"an upgrade":                    {"v1.2.0", false, []string{warning("a, c", "1.2.0", "color")}},
		"a rollback that is left out":   {"1.0.0", false, nil},
		"each cluster's recommendation": {v1alpha1.Recommended, true, []string{warning("c", "1.0.0", "color", "size"), warning("a", "1.2.0", "color")}},
	} {
		fleet := threeClusters(t)
		pintest.WithValues(`{"color": "blue"}`)(&fleet.Pins[1])
		spec := v1alpha1.AddOnRolloutSpec{Targets: []v1alpha1.RolloutTarget{{AddOn: "hello", Version: tc.to}}, AllowRollback: tc.allowRollback}
		if got := fleet.DroppedValues(&spec); !slices.Equal(got, tc.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, tc.want)
		}
	}
}

func TestAWindowIsMissedOnlyWhereOtherClustersHaveOne(t *testing.T) {
	nightly := pintest.Typed[v1alpha1.MaintenanceSchedule](t, `metadata: {name: nightly}, spec: {addOns: [hello, logs], clusters: {matchers: [{value: a}]},
		maintenanceWindows: [{name: night, startTime: "2027-03-10T01:00:00Z", endTime: "2027-03-10T02:00:00Z", recurrence: FREQ=DAILY}]}`)
	spec := v1alpha1.AddOnRolloutSpec{Install: true, Targets: []v1alpha1.RolloutTarget{{AddOn: "logs"}, {AddOn: "hello"}, {AddOn: "plain"}}}
	got := MissingWindows(threeClusters(t).SelectedPins(&spec), []*calendar.Schedule{calendar.Compile(&nightly[0], pintest.Now)}, nil)
	if len(got) != 1 || !strings.HasPrefix(got[0], "no maintenance window covers b, c, so hello, logs may change there") {
		t.Errorf("got %q", got)
	}
}

func TestAPinThatARolloutWouldNotMoveIsNotBehind(t *testing.T) {
	for name, edit := range map[string]func(*v1alpha1.AddOnPin){
		"another build": func(pin *v1alpha1.AddOnPin) { pin.Spec.DesiredVersion = "1.2.0+shop.1" },
		"being deleted": func(pin *v1alpha1.AddOnPin) { pin.DeletionTimestamp = new(metav1.Now()) },
	} {
		fleet := threeClusters(t)
		edit(&fleet.Pins[0])
		if got := fmt.Sprint(fleet.BehindRecommended(&v1alpha1.AddOnRolloutSpec{})); got != "[{hello 1.1.0 1.2.0 [b]}] <nil>" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
