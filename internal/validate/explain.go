package validate

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
)

// fault is an error in a field, or with no field in the whole object.
type fault struct{ field, text string }

// variable matches a value that Flux or a template fills in.
var variable = regexp.MustCompile(`^\S*(\$\{\w[^}]*\}|\{\{.*\}\})\S*$`)

// filledInLater reports whether something fills a value in on its way to the hub. A profile's expression gets there as it is.
func filledInLater(written string) bool {
	return variable.MatchString(written) && !strings.Contains(written, "${{")
}

var wrongType = regexp.MustCompile(`^must be of type ([\w,-]+): `)

var typeAdvice = map[string]string{
	"string":   "must be text, on one line after the key",
	"integer":  "must be a whole number, without quotes",
	"boolean":  "must be true or false, without quotes",
	"array":    `must be a list. Start each item with "- "`,
	"object":   "must be a mapping. Indent its fields under it",
	"duration": "must be a duration, such as 90s, 10m or 2h",
}

func isRequired(err *field.Error) bool { return err.Type == field.ErrorTypeRequired }

// explain puts the API server's errors in words that say what to do. It leaves out
// the value, which is on the line named and may be a credential.
func explain(errs field.ErrorList, object *manifest.Object) []fault {
	var faults []fault
	for _, err := range errs {
		name := strings.TrimPrefix(err.Field, "<nil>")
		_, written := object.Find(name)
		text := strings.TrimPrefix(err.Detail, name+" in body ")
		switch mismatch := wrongType.FindStringSubmatch(text); {
		case isRequired(err) && text == "":
			text = "is required. Add it"
		case err.Type == field.ErrorTypeNotSupported:
			text = fmt.Sprintf("%q is not allowed. Use one of %s", written, strings.TrimPrefix(text, "supported values: "))
		case err.Type == field.ErrorTypeDuplicate:
			text = "repeats an earlier item. Remove or rename one"
		case mismatch != nil && mismatch[1] == "string" && written != "":
			text = needsQuotes(written)
		case mismatch != nil && typeAdvice[mismatch[1]] != "":
			text = typeAdvice[mismatch[1]]
		case mismatch != nil && mismatch[1] == "date-time":
			text = "must be a time with its offset, such as 2030-01-31T22:00:00Z"
		case text == "":
			text = err.ErrorBody()
		}
		faults = append(faults, fault{name, text})
	}
	return faults
}

func needsQuotes(written string) string {
	return fmt.Sprintf("must be text, and YAML reads %s as a number or a boolean. Put it in quotes: %q", written, written)
}

// suggest names the choice that was most likely meant, or else all of them.
func suggest(typed string, choices []string) string {
	best, least := "", min(len(typed)/3, 3)+1
	for _, choice := range choices {
		if d := distance(strings.ToLower(typed), strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	if best != "" {
		return "Did you mean " + best + "?"
	}
	return "Check the spelling and the indentation. The choices are " + strings.Join(choices, ", ")
}

// distance counts the bytes to insert, delete or replace to make b of a.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
