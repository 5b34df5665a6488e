package healthcheck

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

type check = v1alpha1.HealthCheck

func TestValidate(t *testing.T) {
	good := check{APIVersion: "example.com/v1", Kind: "Thing", Succeeded: "self.status.?size.orValue(0) > 1", Message: "self.status.note"}
	for _, c := range []struct {
		change func(*check)
		want   []string
	}{
		{func(*check) {}, nil},
		{func(c *check) { c.Succeeded = "self.a &&\n  other" }, []string{"checks[1].succeeded", "line 2, column 3", "other"}},
		{func(c *check) { c.Succeeded = " " }, []string{"checks[1].succeeded", "is empty"}},
		{func(c *check) { c.Failed = "'yes'" }, []string{"checks[1].failed", "must give a bool"}},
		{func(c *check) { c.Failed = "self.a.matches('(')" }, []string{"checks[1].failed", "line 1, column"}},
		{func(c *check) { c.Message = "1" }, []string{"checks[1].message", "must give a string"}},
		{func(c *check) { c.APIVersion = "example.com" }, []string{"checks[1].apiVersion"}},
		{func(c *check) { c.APIVersion, c.Kind = "example.com/v2", "Thing" }, []string{"checks[1].kind", "already"}},
		{func(c *check) { c.APIVersion, c.Kind = "v1", "Secret" }, []string{"checks[1].kind", "Forbidden"}},
	} {
		second := good
		second.Kind = "Other"
		c.change(&second)
		errs := Validate([]check{good, second}, field.NewPath("checks"))
		if len(errs) != min(len(c.want), 1) {
			t.Errorf("%+v: got %v, want %q", second, errs, c.want)
		}
		for _, phrase := range c.want {
			if !strings.Contains(fmt.Sprint(errs), phrase) {
				t.Errorf("%q is missing from %v", phrase, errs)
			}
		}
	}
}

func TestRun(t *testing.T) {
	phases := check{Succeeded: "self.status.phase == 'Up'", Failed: "self.status.dead"}
	for name, c := range map[string]struct {
		check   check
		status  string
		want    Result
		wantErr string
	}{
		"no status":            {check: phases, status: "{}", want: Result{State: InProgress}},
		"success":              {check: phases, status: "{phase: Up, observedGeneration: 2}", want: Result{State: Succeeded}},
		"a stale success":      {check: phases, status: "{phase: Up, observedGeneration: 1}", want: Result{State: Unobserved}},
		"a stale failure":      {check: phases, status: "{dead: true, observedGeneration: 1}", want: Result{State: Unobserved}},
		"failure wins":         {check: phases, status: "{phase: Up, dead: true}", want: Result{State: Failed}},
		"a field of no truth":  {check: phases, status: "{phase: Up, dead: 3}", wantErr: "failed: gives int"},
		"an absent item":       {check: check{Succeeded: "self.status.l[0] == 1"}, status: "{l: []}", want: Result{State: InProgress}},
		"an own message":       {check: check{Succeeded: "false", Message: "'at ' + self.status.phase"}, status: "{phase: Down}", want: Result{InProgress, "at Down"}},
		"an expensive formula": {check: check{Succeeded: "self.status.l.all(a, self.status.l.all(b, self.status.l.all(c, a + b + c > 0)))"}, status: "{l: [" + strings.Repeat("1, ", 100) + "]}", wantErr: "cost limit"},
		"conditions": {
			check: check{Succeeded: "false", Message: "self.status.absent"},
			status: `{conditions: [{type: Ready, status: "False", reason: Busy}, {type: Available, status: "True", message: fine}, {type: Paused, status: "False"},
				{type: Old, status: "True", message: past, observedGeneration: 1}, {type: RollingOut, status: "True", message: 2 to go}]}`,
			want: Result{InProgress, "Ready=False: Busy; RollingOut=True: 2 to go"},
		},
	} {
		compiled, err := Compile(c.check)
		if err != nil {
			t.Fatal(err)
		}
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte("{metadata: {generation: 2}, status: "+c.status+"}"), &object.Object); err != nil {
			t.Fatal(err)
		}
		got, err := compiled.Run(&object)
		if got != c.want || (err == nil) != (c.wantErr == "") || !strings.Contains(fmt.Sprint(err), c.wantErr) {
			t.Errorf("%s: got %+v, %v; want %+v, %q", name, got, err, c.want, c.wantErr)
		}
	}
}

// CEL charges contains a tenth of one length times a tenth of the other, and a few units to read the fields.
func TestTheCostIsBounded(t *testing.T) {
	compiled, err := Compile(check{Succeeded: "self.text.contains(self.part)"})
	if err != nil {
		t.Fatal(err)
	}
	costing := func(cost int) (Result, error) {
		return compiled.Run(&unstructured.Unstructured{Object: map[string]any{"text": strings.Repeat("a", cost), "part": strings.Repeat("a", 100)}})
	}
	if got, err := costing(999_990); err != nil || got.State != Succeeded {
		t.Errorf("just below the limit: got %+v, %v", got, err)
	}
	if _, err := costing(1_000_010); err == nil || !strings.Contains(err.Error(), "cost limit") {
		t.Errorf("just above the limit: got %v", err)
	}
}
