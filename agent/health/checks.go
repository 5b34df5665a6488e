package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/healthcheck"
)

// rule is a release's own way to judge a kind.
type rule func(*unstructured.Unstructured) diagnosis

// With returns a Monitor on the same connection that judges the checks' kinds
// by them alone, under the goals RolledOut and Healthy.
func (m *Monitor) With(checks []v1alpha1.HealthCheck) *Monitor {
	with := *m
	with.rules = make(map[schema.GroupKind]rule, len(checks))
	for _, check := range checks {
		with.rules[healthcheck.KindOf(check)] = ruleOf(check)
	}
	return &with
}

// ruleFor returns nil if the object is judged in the usual way.
func (m *Monitor) ruleFor(o kubeobj.Ref, goal Goal) rule {
	if goal != RolledOut && goal != Healthy {
		return nil
	}
	return m.rules[o.GVK().GroupKind()]
}

func ruleOf(check v1alpha1.HealthCheck) rule {
	compiled, err := healthcheck.Compile(check)
	if err != nil {
		return func(*unstructured.Unstructured) diagnosis {
			return failed("this agent cannot compile the release's health check (%s): correct the check, or upgrade the agent", quote(err.Error()))
		}
	}
	return func(object *unstructured.Unstructured) diagnosis {
		switch result, err := compiled.Run(object); {
		case err != nil:
			return troubled("the release's health check cannot be evaluated (%s)", quote(err.Error()))
		case result.State == healthcheck.Unobserved:
			return unobserved()
		case result.State == healthcheck.Succeeded:
			return diagnosis{}
		case result.State == healthcheck.Failed:
			return failed("%s", withDetail("has failed", result.Message))
		default:
			return progressing("%s", withDetail("is in progress", result.Message))
		}
	}
}
