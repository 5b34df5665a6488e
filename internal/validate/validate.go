// Package validate checks files of Pinion's objects with no cluster. It takes each
// object through the steps of a create, with the CRDs that the chart installs, the
// API server's own validators and admission's own rules, so it has no copy of
// their rules to drift. It adds one of its own: no secret belongs in such a file. What it
// cannot check, and what is admitted but would never run, it reports as a warning.
package validate

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/values"
)

// Severity says whether a problem fails the check.
type Severity string

// The severities.
const (
	// Error is for what the hub, kubectl or kustomize would refuse, and for a secret in a file.
	Error Severity = "error"
	// Warning is for what could not be checked, may be refused, or may never run.
	Warning Severity = "warning"
)

// Problem is one finding.
type Problem struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Severity Severity `json:"severity"`
	// Object is a kind and a name, such as "AddOnPin edge-1/hello". It is empty for a problem of the file.
	Object string `json:"object,omitempty"`
	Field  string `json:"field,omitempty"`
	// Message gives the cause and the fix.
	Message string `json:"message"`
}

// Report is the result of a check.
type Report struct {
	// Objects counts those that were checked.
	Objects  int `json:"objects"`
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	// Problems are in the order of their files and lines.
	Problems []Problem `json:"problems"`
}

// Files is what to check.
type Files struct {
	FS fs.FS
	// Roots are files and folders of FS.
	Roots []string
	// Display gives the name under which the user knows a file of FS.
	Display func(name string) string
}

// Check checks the objects under the roots, as one fleet.
func Check(ctx context.Context, files Files, now time.Time) (Report, error) {
	objects, notes, err := manifest.Objects(files.FS, files.Roots...)
	if err != nil {
		return Report{}, err
	}
	c := &checker{display: files.Display, first: map[string]manifest.Position{}}
	if c.kinds, err = definitions(); err != nil {
		return Report{}, err
	}
	for _, note := range notes {
		severity := Warning
		if note.Cause == manifest.Broken {
			severity = Error
		}
		c.add(note.Position, Problem{Severity: severity, Message: note.Text})
	}
	var subjects []*subject
	for i := range objects {
		s := &subject{Object: &objects[i], checker: c}
		if err := cmp.Or(ctx.Err(), s.checkAlone(ctx)); err != nil {
			return Report{}, err
		}
		if s.typed != nil {
			subjects = append(subjects, s)
		}
	}
	hub := hubOf(subjects)
	for _, s := range subjects {
		if err := ctx.Err(); err != nil {
			return Report{}, err
		}
		hub.admit(s, now)
	}
	checkFleet(subjects, hub)
	return c.report(len(objects)), nil
}

// checker gathers the problems of one tree.
type checker struct {
	display func(string) string
	kinds   map[string]*definition
	// first holds where each object was first defined.
	first    map[string]manifest.Position
	problems []Problem
}

func (c *checker) add(at manifest.Position, p Problem) {
	p.File, p.Line = c.display(at.File), at.Line
	c.problems = append(c.problems, p)
}

// report sorts the problems. A mistake in a shared base is listed once, and so is a warning that many objects get.
func (c *checker) report(objects int) Report {
	slices.SortStableFunc(c.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	})
	report := Report{Objects: objects, Problems: []Problem{}}
	index, more := map[Problem]int{}, map[int]int{}
	for _, p := range c.problems {
		key := p
		key.Object = ""
		if p.Severity == Warning && p.Field != "" {
			key.File, key.Line = "", 0
		}
		if i, ok := index[key]; ok {
			more[i]++
			continue
		}
		index[key] = len(report.Problems)
		report.Problems = append(report.Problems, p)
		if p.Severity == Error {
			report.Errors++
		} else {
			report.Warnings++
		}
	}
	for i, n := range more {
		report.Problems[i].Message += fmt.Sprintf(" (and %d more like it)", n)
	}
	return report
}

// subject is an object on its way through the checks.
type subject struct {
	*manifest.Object
	*checker
	// typed is nil if the object is too malformed for the webhook's rules.
	typed runtime.Object
	// incomplete says that a required field is absent, which the webhook's rules take for granted.
	incomplete bool
	// faulted holds the fields that an earlier step found fault with.
	faulted []string
}

func (s *subject) title() string {
	name := s.Name
	if d := s.kinds[s.Kind]; s.Namespace != "" && (d == nil || d.namespaced) {
		name = s.Namespace + "/" + name
	}
	return strings.TrimSpace(s.Kind + " " + name)
}

// complain records a problem with a field, or with the whole object.
func (s *subject) complain(severity Severity, field, text string) {
	at, written := s.Find(field)
	if filledInLater(written) {
		severity, text = Warning, "is filled in later, so it was not checked. To check it, validate the rendered output"
	}
	s.add(at, Problem{Severity: severity, Object: s.title(), Field: field, Message: text})
}

// fail records the errors of one step, but for those on a field that has one already.
func (s *subject) fail(faults []fault) {
	known := len(s.faulted)
	for _, f := range faults {
		if f.field == "" || !slices.Contains(s.faulted[:known], f.field) {
			s.complain(Error, f.field, f.text)
			s.faulted = append(s.faulted, f.field)
		}
	}
}

// checkAlone makes the checks that need no other object but for its name.
func (s *subject) checkAlone(ctx context.Context) error {
	for _, repeat := range s.Repeats() {
		s.add(repeat.Position, Problem{Severity: Error, Object: s.title(), Message: fmt.Sprintf(
			"the key %q is also on line %d. Remove one, or put --- between two objects", repeat.Key, repeat.FirstLine)})
	}
	if want := v1alpha1.GroupVersion.String(); s.APIVersion != want {
		s.complain(Error, "apiVersion", fmt.Sprintf("%q is not Pinion's. Write apiVersion: %s", s.APIVersion, want))
	}
	d := s.kinds[s.Kind]
	if d == nil {
		s.complain(Error, "kind", fmt.Sprintf("%q is not one of Pinion's kinds. %s", s.Kind, suggest(s.Kind, slices.Sorted(maps.Keys(s.kinds)))))
		return nil
	}
	if s.MissingFrom != "" {
		s.complain(Warning, "", fmt.Sprintf("is left out by %s, so it is not applied with that. Add its file or folder to the resources there, or delete it", s.display(s.MissingFrom)))
	}
	first, defined := s.first[s.title()]
	switch {
	case d.namespaced && s.Namespace == "":
		s.complain(Warning, "metadata.namespace", "is not set, so the cluster is whichever namespace this is applied to. Set it here or in the kustomization")
	case s.Name == "":
	case !defined:
		s.first[s.title()] = s.Position
	case first != s.Position:
		s.complain(Error, "", fmt.Sprintf("is also defined at %s:%d. Remove one, or validate each hub's folder by itself", s.display(first.File), first.Line))
	}

	object := &unstructured.Unstructured{Object: s.Content()}
	object.SetAPIVersion(v1alpha1.GroupVersion.String())
	schema, err := d.schema()
	if err != nil {
		return err
	}
	s.fail(schema.decode(object, s.Object))
	s.fail(explain(admit.Mutate(object, &unstructured.Unstructured{}, audit.Writer{}, time.Time{}), s.Object))
	errs := schema.validate(ctx, object)
	s.fail(explain(errs, s.Object))
	s.incomplete = slices.ContainsFunc(errs, isRequired)
	s.checkSecrets(object)

	typed, err := scheme().New(object.GroupVersionKind())
	if err != nil {
		return err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err == nil {
		s.typed = typed
	} else if len(errs) == 0 {
		s.complain(Error, "", fmt.Sprintf("cannot be read by the hub: %v. Correct that value", err))
	}
	if s.typed == nil && s.Kind == "AddOnProfile" {
		// The rollouts that name it are not to blame.
		s.typed, s.incomplete = &v1alpha1.AddOnProfile{ObjectMeta: metav1.ObjectMeta{Name: s.Name}}, true
	}
	return nil
}

// checkSecrets names each value that looks secret, and never quotes it.
func (s *subject) checkSecrets(object *unstructured.Unstructured) {
	for _, exposed := range values.SecretsIn(object) {
		for _, path := range exposed.Paths {
			s.complain(Error, exposed.Field+"."+strings.Join(values.Keys(v1alpha1.ValuePath(path)), "."), fmt.Sprintf(
				"looks like a secret, which every reader of this file or of the hub would see. Move it to %s. If it is none, list %s in the annotation %s",
				exposed.Home, path, v1alpha1.NotSecretAnnotation))
		}
	}
}
