// Package healthcheck compiles and runs a release's healthChecks.
//
// Expressions are CEL, with the libraries and the limit on cost that Kubernetes
// gives its own. What Validate admits, Compile accepts. An expression sees one
// object and nothing else, and an error in it never counts as a success.
package healthcheck

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// self is the variable that holds the object.
const self = "self"

var environments = sync.OnceValues(func() (*environment.EnvSet, error) {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0),
		EnvOptions:        []cel.EnvOption{cel.Variable(self, cel.DynType)},
	})
})

// Check is a compiled HealthCheck. It is safe for concurrent use.
type Check struct {
	// failed and message are nil if they were not given.
	succeeded, failed, message cel.Program
}

// KindOf returns the kind that a check judges, at any version.
func KindOf(check v1alpha1.HealthCheck) schema.GroupKind {
	return schema.FromAPIVersionAndKind(check.APIVersion, check.Kind).GroupKind()
}

// Validate returns what is wrong with the checks at path, each mistake in an
// expression with its line and column.
func Validate(checks []v1alpha1.HealthCheck, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	seen := map[schema.GroupKind]bool{}
	for i, check := range checks {
		at, kind := path.Index(i), KindOf(check)
		switch gv, err := schema.ParseGroupVersion(check.APIVersion); {
		case err != nil || gv.Version == "" || (gv.Group == "" && gv.Version != "v1"):
			errs = append(errs, field.Invalid(at.Child("apiVersion"), check.APIVersion, "must be a group and a version, such as apps/v1, or v1"))
		case seen[kind]:
			errs = append(errs, field.Invalid(at.Child("kind"), check.Kind, "has a check already: join the two with &&"))
		}
		seen[kind] = true
		// Only what the previous minor version knows too, as agents may be older than the hub.
		_, mistakes := compile(check, environment.NewExpressions, at)
		errs = append(errs, mistakes...)
	}
	return errs
}

// Compile prepares a check that has been admitted.
func Compile(check v1alpha1.HealthCheck) (*Check, error) {
	compiled, errs := compile(check, environment.StoredExpressions, nil)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return compiled, nil
}

func compile(check v1alpha1.HealthCheck, mode environment.Type, path *field.Path) (*Check, field.ErrorList) {
	var errs field.ErrorList
	if KindOf(check) == (schema.GroupKind{Kind: "Secret"}) {
		errs = append(errs, field.Forbidden(path.Child("kind"), "a check could quote a Secret in a status: judge the object that makes the Secret instead"))
	}
	one := func(name, source string, want *cel.Type) cel.Program {
		program, err := compileExpression(source, want, mode)
		if err != nil {
			errs = append(errs, field.Invalid(path.Child(name), field.OmitValueType{}, err.Error()))
		}
		return program
	}
	compiled := &Check{succeeded: one("succeeded", check.Succeeded, cel.BoolType)}
	if check.Failed != "" {
		compiled.failed = one("failed", check.Failed, cel.BoolType)
	}
	if check.Message != "" {
		compiled.message = one("message", check.Message, cel.StringType)
	}
	return compiled, errs
}

func compileExpression(source string, want *cel.Type, mode environment.Type) (cel.Program, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("is empty: give a CEL expression about self")
	}
	set, err := environments()
	if err != nil {
		return nil, err
	}
	env, err := set.Env(mode)
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if all := issues.Errors(); len(all) > 0 {
		// Later errors mostly follow from the first.
		at := all[0].Location
		if at.Line() < 1 {
			return nil, errors.New(all[0].Message)
		}
		return nil, fmt.Errorf("line %d, column %d: %s", at.Line(), at.Column()+1, all[0].Message)
	}
	if got := ast.OutputType(); !got.IsExactType(want) && !got.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("must give a %s, but gives %s", want, got)
	}
	return env.Program(ast)
}
