// Package argocd tests the health rules in argocd-cm.yaml, in the Lua
// interpreter that Argo CD uses and with no more of its libraries.
package argocd

import (
	"os"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/deploy"
	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/internal/conditions"
)

const generation = 2

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// judge returns the health of an object of the second generation, and its message.
func judge[S any](t *testing.T, kind string, status *S) (health, message string) {
	t.Helper()
	text, err := os.ReadFile("argocd-cm.yaml")
	must(t, err)
	var patch corev1.ConfigMap
	must(t, yaml.UnmarshalStrict(text, &patch))
	script := patch.Data["resource.customizations.health."+v1alpha1.GroupName+"_"+kind]
	if script == "" {
		t.Fatalf("%s has no rule", kind)
	}
	object := map[string]any{"kind": kind, "metadata": map[string]any{"generation": int64(generation)}}
	if status != nil {
		object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(status)
		must(t, err)
	}

	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	for name, open := range map[string]lua.LGFunction{lua.BaseLibName: lua.OpenBase, lua.TabLibName: lua.OpenTable} {
		must(t, vm.CallByParam(lua.P{Fn: vm.NewFunction(open), Protect: true}, lua.LString(name)))
	}
	vm.SetGlobal("obj", luaValue(vm, object))
	must(t, vm.DoString(script))
	return vm.GetField(vm.Get(-1), "status").String(), vm.GetField(vm.Get(-1), "message").String()
}

func luaValue(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case []any:
		for _, item := range value {
			table.Append(luaValue(vm, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, luaValue(vm, item))
		}
	default:
		return lua.LNil
	}
	return table
}

// observed returns conditions as the hub writes them.
func observed(phase conditions.Phase, reason v1alpha1.Reason) (status v1alpha1.Observed) {
	conditions.For(&status, generation, time.Now()).Summarize(phase, reason, "because")
	return status
}

func TestEveryKindWaitsForAStatusOfItsGeneration(t *testing.T) {
	objects, err := deploy.Render(t.Context(), buildinfo.Version, v1alpha1.DefaultNamespace, nil)
	must(t, err)
	ready := observed(conditions.Ready, v1alpha1.ReasonInForce)
	kinds := 0
	for _, o := range objects {
		kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
		// Only the hub writes orders and records. A record and a mirror have no status, so a rule would wait for ever.
		if kind == "" || kind == "AddOnOrder" || kind == "AuditRecord" || kind == "ChartMirror" {
			continue
		}
		kinds++
		for name, status := range map[string]*v1alpha1.Observed{
			"no status":          nil,
			"the default status": {ObservedGeneration: -1},
			"no conditions":      {ObservedGeneration: generation},
			"an old success":     {ObservedGeneration: generation - 1, Conditions: ready.Conditions},
		} {
			if health, _ := judge(t, kind, status); health != "Progressing" {
				t.Errorf("%s with %s is %s", kind, name, health)
			}
		}
		if health, _ := judge(t, kind, &ready); health != "Healthy" {
			t.Errorf("a ready %s is %s", kind, health)
		}
	}
	if kinds == 0 {
		t.Fatal("the chart has no CRDs")
	}
}

func TestHealthOfPins(t *testing.T) {
	request := func(state v1alpha1.State, reason v1alpha1.Reason, recovery *v1alpha1.Recovery) v1alpha1.AddOnPinStatus {
		return v1alpha1.AddOnPinStatus{Observed: observed(conditions.Of(state, reason, recovery), reason), State: state, Reason: reason, Recovery: recovery}
	}
	later := func(phase conditions.Phase, reason v1alpha1.Reason) v1alpha1.AddOnPinStatus {
		return v1alpha1.AddOnPinStatus{Observed: observed(phase, reason), State: v1alpha1.StateSucceeded, Reason: v1alpha1.ReasonRolledOut}
	}
	for want, statuses := range map[string][]v1alpha1.AddOnPinStatus{
		"Healthy": {request(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut, nil)},
		"Progressing": {
			request(v1alpha1.StatePending, v1alpha1.ReasonWaitingForAgent, nil),
			request(v1alpha1.StateInProgress, v1alpha1.ReasonWaitingForWorkloads, nil),
			later(conditions.Unknown, v1alpha1.ReasonNotReported),
		},
		"Suspended": {
			request(v1alpha1.StatePending, v1alpha1.ReasonOutsideWindow, nil),
			request(v1alpha1.StatePending, v1alpha1.ReasonExcluded, nil),
			request(v1alpha1.StatePending, v1alpha1.ReasonNotBefore, nil),
		},
		"Degraded": {
			request(v1alpha1.StatePending, v1alpha1.ReasonChecksFailed, nil),
			request(v1alpha1.StatePending, v1alpha1.ReasonInvalidSchedule, nil),
			request(v1alpha1.StateFailed, v1alpha1.ReasonTimedOut, &v1alpha1.Recovery{State: v1alpha1.StateInProgress}),
			request(v1alpha1.StateFailed, v1alpha1.ReasonHookFailed, &v1alpha1.Recovery{State: v1alpha1.StateSucceeded}),
			later(conditions.Unhealthy, v1alpha1.ReasonUnhealthy),
			later(conditions.Unhealthy, v1alpha1.ReasonDrifted),
			later(conditions.Unknown, v1alpha1.ReasonAgentSilent),
		},
	} {
		for _, status := range statuses {
			reason := conditions.Get(status.Conditions, v1alpha1.ConditionReady).Reason
			if health, message := judge(t, "AddOnPin", &status); health != want || message != reason+": because" {
				t.Errorf("%s %s is %s (%s), want %s", status.State, reason, health, message, want)
			}
		}
	}
}

func TestHealthOfOtherKinds(t *testing.T) {
	waiting := func(reason v1alpha1.Reason) v1alpha1.Observed { return observed(conditions.Waiting(reason), reason) }
	catalog := func(kind string, status metav1.ConditionStatus, reason v1alpha1.Reason) v1alpha1.Observed {
		o := observed(conditions.Ready, v1alpha1.ReasonAllSucceeded)
		conditions.For(&o, generation, time.Now()).Set(kind, status, reason, "")
		return o
	}
	for _, c := range []struct {
		kind   string
		status v1alpha1.Observed
		want   string
	}{
		{"AddOnRelease", waiting(v1alpha1.ReasonRegistryUnavailable), "Progressing"},
		{"AddOnRelease", waiting(v1alpha1.ReasonChartNotFound), "Degraded"},
		{"MaintenanceSchedule", waiting(v1alpha1.ReasonInvalidSchedule), "Degraded"},
		{"EventSink", waiting(v1alpha1.ReasonSinkUnavailable), "Progressing"},
		{"EventSink", waiting(v1alpha1.ReasonSinkRefused), "Degraded"},
		{"AddOnRollout", waiting(v1alpha1.ReasonRollingOut), "Progressing"},
		{"AddOnRollout", waiting(v1alpha1.ReasonScheduled), "Suspended"},
		{"AddOnRollout", waiting(v1alpha1.ReasonPaused), "Suspended"},
		{"AddOnRollout", waiting(v1alpha1.ReasonWaitingForApproval), "Suspended"},
		{"AddOnRollout", waiting(v1alpha1.ReasonWaitingForMerge), "Suspended"},
		{"AddOnRollout", observed(conditions.Stalled, v1alpha1.ReasonTooManyFailures), "Degraded"},
		{"AddOnProfile", observed(conditions.Ready, v1alpha1.ReasonNotAllCurrent), "Healthy"},
		{"AddOnProfile", observed(conditions.Reconciling, v1alpha1.ReasonRollingOut), "Progressing"},
		{"AddOnProfile", observed(conditions.Stalled, v1alpha1.ReasonWaitingForApproval), "Suspended"},
		{"AddOnProfile", observed(conditions.Stalled, v1alpha1.ReasonRolloutFailed), "Degraded"},
		{"AddOnProfile", observed(conditions.Stalled, v1alpha1.ReasonSecretUnusable), "Degraded"},
		{"AddOnCatalog", observed(conditions.Stalled, v1alpha1.ReasonClustersFailed), "Healthy"},
		{"AddOnCatalog", observed(conditions.Reconciling, v1alpha1.ReasonClustersChanging), "Healthy"},
		{"AddOnCatalog", catalog(v1alpha1.ConditionDiscoveryReady, metav1.ConditionTrue, v1alpha1.ReasonListed), "Healthy"},
		{"AddOnCatalog", catalog(v1alpha1.ConditionDiscoveryReady, metav1.ConditionFalse, v1alpha1.ReasonRegistryDenied), "Degraded"},
		{"AddOnCatalog", catalog(v1alpha1.ConditionAutoUpgradeReady, metav1.ConditionFalse, v1alpha1.ReasonInvalidCatalog), "Degraded"},
	} {
		if health, message := judge(t, c.kind, &c.status); health != c.want {
			t.Errorf("%s is %s (%s), want %s", c.kind, health, message, c.want)
		}
	}
}
