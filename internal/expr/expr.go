// Package expr works out the CEL expressions that users write in ${{ }}, for one cluster.
//
// It is pure, and the same cluster always gives the same result. A result is a value,
// and is never read as YAML or as another expression.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"

	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	// MaxLength bounds an expression's source, in bytes.
	MaxLength = 1024
	// MaxCost bounds the work of one evaluation, in CEL's units. Reading a label costs 2.
	MaxCost = 10_000

	opening, closing = "${{", "}}"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	texts := cel.MapType(cel.StringType, cel.StringType)
	return cel.NewEnv(
		cel.Variable(nameVariable, cel.StringType), cel.Variable(kubernetesVariable, cel.StringType),
		cel.Variable(labelsVariable, texts), cel.Variable(annotationsVariable, texts), cel.Variable(claimsVariable, texts),
		cel.OptionalTypes(), ext.Strings(),
	)
})

// Template is a text with expressions in it. It is safe for concurrent use.
type Template struct {
	parts []part
}

// part is literal text, or the source of an expression with its program.
type part struct {
	text    string
	program cel.Program
}

// Parse compiles the expressions in a text. In it, $${{ stands for ${{ itself.
func Parse(text string) (Template, error) {
	var t Template
	for {
		before, after, found := strings.Cut(text, opening)
		literal, escaped := strings.CutSuffix(before, "$")
		switch {
		case !found:
			return t.withText(text), nil
		case escaped:
			t, text = t.withText(literal+opening), after
		default:
			expression, rest, err := parseExpression(after)
			if err != nil {
				return Template{}, err
			}
			t, text = Template{append(t.withText(before).parts, expression)}, rest
		}
	}
}

func (t Template) withText(text string) Template {
	if text != "" {
		t.parts = append(t.parts, part{text: text})
	}
	return t
}

// parseExpression reads the expression at the start of a text, and returns what follows its closing braces.
// A string or a map in it may hold such braces too, so it ends at the first that complete an expression.
func parseExpression(text string) (_ part, rest string, _ error) {
	env, err := environment()
	if err != nil {
		return part{}, "", err
	}
	var firstFault error
	for end := 0; end <= min(len(text), MaxLength); end++ {
		if !strings.HasPrefix(text[end:], closing) {
			continue
		}
		source := strings.TrimSpace(text[:end])
		parsed, issues := env.Parse(source)
		if issues.Err() == nil {
			program, err := compile(env, parsed)
			return part{text: source, program: program}, text[end+len(closing):], quoting(source, err)
		}
		if firstFault == nil {
			firstFault = quoting(source, fmt.Errorf("%s. For the characters themselves, write $${{", issues.Errors()[0].Message))
		}
	}
	if firstFault == nil {
		return part{}, "", fmt.Errorf("a ${{ has no }} within %d characters: close the expression, or write $${{ for the characters themselves", MaxLength)
	}
	return part{}, "", firstFault
}

func compile(env *cel.Env, parsed *cel.Ast) (cel.Program, error) {
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, fmt.Errorf("%s. An expression sees %s, %s, %s, %s and %s, and a key with a hyphen or a dot is written as in cluster.labels['store-id']",
			strings.TrimSuffix(issues.Errors()[0].Message, " (in container '')"), nameVariable, labelsVariable, annotationsVariable, claimsVariable, kubernetesVariable)
	}
	if loopsInAnyOrder(checked.NativeRep()) {
		return nil, errors.New("the keys of a map that it writes out have no order: loop over a list")
	}
	return env.Program(checked, cel.CostLimit(MaxCost))
}

// loopsInAnyOrder reports whether an expression may loop over a map that it has built. CEL goes
// through the keys of such a map in any order, so the result could change from one rollout to the next.
func loopsInAnyOrder(checked *ast.AST) bool {
	has := func(matches ast.ExprMatcher) bool {
		return len(ast.MatchDescendants(ast.NavigateAST(checked), matches)) > 0
	}
	return has(ast.KindMatcher(ast.MapKind)) && has(func(e ast.NavigableExpr) bool {
		if e.Kind() != ast.ComprehensionKind {
			return false
		}
		over := e.AsComprehension().IterRange()
		return checked.GetType(over.ID()).Kind() != cel.ListKind && !slices.Contains(mapVariables, over.AsIdent())
	})
}

// quoting says which expression an error, which may be nil, is about.
func quoting(source string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("${{ %s }}: %w", message.Truncate(source, 80), err)
}

// Value returns the template's result as a JSON value. An expression that is the whole text keeps its type.
func (t Template) Value(c *Cluster) (any, error) {
	if len(t.parts) == 1 && t.parts[0].program != nil {
		return t.parts[0].evaluate(c)
	}
	return t.Text(c)
}

// Text returns the template's result as a text.
func (t Template) Text(c *Cluster) (string, error) {
	return t.Join(c, func(_ int, result string, _ bool) (string, error) { return result, nil })
}

// Join is Text for a language in which results need quoting. spell is given
// the number of each expression, from 0, its result as a text, and whether that is a number.
func (t Template) Join(c *Cluster, spell func(i int, result string, isNumber bool) (string, error)) (string, error) {
	var text strings.Builder
	i := 0
	for _, p := range t.parts {
		if p.program == nil {
			text.WriteString(p.text)
			continue
		}
		value, err := p.evaluate(c)
		if err != nil {
			return "", err
		}
		result, isNumber := fmt.Sprint(value), true
		switch value := value.(type) {
		case string, bool:
			isNumber = false
		case int64:
		case float64:
			result = strconv.FormatFloat(value, 'f', -1, 64)
		default:
			return "", quoting(p.text, errors.New("its result is no text, number or boolean, and so cannot be part of a text: make it the whole value, or use join()"))
		}
		spelt, err := spell(i, result, isNumber)
		if err != nil {
			return "", quoting(p.text, err)
		}
		text.WriteString(spelt)
		i++
	}
	return text.String(), nil
}

// TextsBefore returns, for each expression, the text between it and the one before.
func (t Template) TextsBefore() (texts []string) {
	var text string
	for _, p := range t.parts {
		if p.program == nil {
			text += p.text
		} else {
			texts, text = append(texts, text), ""
		}
	}
	return texts
}

func (p part) evaluate(c *Cluster) (any, error) {
	result, _, err := p.program.Eval(c.variables)
	if _, tooCostly := errors.AsType[interpreter.EvalCancelledError](err); tooCostly {
		return nil, quoting(p.text, fmt.Errorf("it costs more than the limit of %d: make it simpler", MaxCost))
	}
	if err != nil && strings.HasPrefix(err.Error(), "no such key") { // CEL has no type for this error
		err = fmt.Errorf("%w. Give the cluster what it lacks, or the expression a default, as in cluster.labels.?region.orValue('none')", err)
	}
	if err != nil {
		return nil, quoting(p.text, err)
	}
	value, err := new(converter).toJSON(result)
	return value, quoting(p.text, err)
}
