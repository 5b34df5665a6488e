package healthcheck

import (
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// State is what a check makes of an object.
type State int

const (
	// Unobserved means that the object's status is about an earlier spec.
	Unobserved State = iota
	// InProgress means that it has neither succeeded nor failed.
	InProgress
	// Succeeded means that it has reached its spec.
	Succeeded
	// Failed means that it never will.
	Failed
)

// Result is the verdict on one object.
type Result struct {
	State State
	// Message explains InProgress and Failed. It may be empty.
	Message string
}

// Run judges an object. An expression that reads an absent field is false; any
// other error in one, such as too high a cost, is returned.
func (c *Check) Run(object *unstructured.Unstructured) (Result, error) {
	if status, _ := object.Object["status"].(map[string]any); stale(status, object) {
		return Result{State: Unobserved}, nil
	}
	failed, err := evaluate[bool](c.failed, object)
	if err != nil {
		return Result{}, fmt.Errorf("failed: %w", err)
	}
	result := Result{State: Failed}
	if !failed {
		succeeded, err := evaluate[bool](c.succeeded, object)
		if err != nil {
			return Result{}, fmt.Errorf("succeeded: %w", err)
		}
		if succeeded {
			return Result{State: Succeeded}, nil
		}
		result.State = InProgress
	}
	// A mistake in the wording must not change the verdict.
	if result.Message, err = evaluate[string](c.message, object); err != nil {
		result.Message = "message: " + err.Error()
	} else if result.Message == "" {
		result.Message = describeConditions(object)
	}
	return result, nil
}

// evaluate returns the zero value if there is no program, or it reads an absent field.
func evaluate[T bool | string](program cel.Program, object *unstructured.Unstructured) (T, error) {
	var zero T
	if program == nil {
		return zero, nil
	}
	out, _, err := program.Eval(map[string]any{self: object.Object})
	if err != nil {
		// CEL has no type for these errors.
		if text := err.Error(); strings.HasPrefix(text, "no such key") || strings.HasPrefix(text, "index out of bounds") {
			return zero, nil
		}
		return zero, err
	}
	value, ok := out.Value().(T)
	if !ok {
		return zero, fmt.Errorf("gives %s, not a %T", out.Type().TypeName(), zero)
	}
	return value, nil
}

// stale reports whether a status or a condition says that it is about an earlier generation.
func stale(part map[string]any, object *unstructured.Unstructured) bool {
	seen, ok := part["observedGeneration"].(int64)
	return ok && seen < object.GetGeneration()
}

// describeConditions quotes the current conditions that have something to say.
// Whether True is good news is known only for Ready and Available.
func describeConditions(object *unstructured.Unstructured) string {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	conditions, _ := field.([]any)
	var parts []string
	for _, item := range conditions {
		c, _ := item.(map[string]any)
		text, _ := c["message"].(string)
		summary := c["type"] == "Ready" || c["type"] == "Available"
		if stale(c, object) || (summary && c["status"] == "True") || (!summary && text == "") {
			continue
		}
		if text == "" {
			text, _ = c["reason"].(string)
		}
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%v=%v: %s", c["type"], c["status"], text), ": "))
	}
	return strings.Join(parts, "; ")
}
