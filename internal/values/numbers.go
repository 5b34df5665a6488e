package values

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// exactLimit is the size from which a float64 no longer holds every whole number.
const exactLimit = 1 << 53

// Typing says which whole numbers a template is given as integers. Helm gives it an
// integer for --set and a float for a file, and charts depend on both. Values keep
// no trace of the route that they came by.
type Typing int

// The typings, in the order in which to try them.
const (
	// LargeAsIntegers is as from a file, but for the numbers that would print with an exponent.
	LargeAsIntegers Typing = iota
	// AllAsIntegers is as from --set.
	AllAsIntegers
	// FewestAsIntegers is as from a file, but for the numbers that would be rounded.
	FewestAsIntegers
)

// Typings lists them.
var Typings = []Typing{LargeAsIntegers, AllAsIntegers, FewestAsIntegers}

// ExponentLimit is the size from which a float64 prints with an exponent.
const ExponentLimit = 1e6

// Typed returns the values with their numbers as a template is to see them.
func (v Values) Typed(typing Typing) Values {
	from := [...]float64{LargeAsIntegers: ExponentLimit, AllAsIntegers: 0, FewestAsIntegers: exactLimit}[typing]
	return v.withNumbers(func(n number) any {
		if n.whole && math.Abs(n.float) >= from {
			return n.integer
		}
		return n.float
	})
}

// Rounded returns the values as they come back from Helm's storage, which holds every number as a float64.
func (v Values) Rounded() Values { return v.withNumbers(func(n number) any { return n.float }) }

// MayRound reports whether Rounded might give the same for other numbers than these.
func (v Values) MayRound() (may bool) {
	v.withNumbers(func(n number) any {
		may = may || (n.whole && math.Abs(n.float) >= exactLimit)
		return nil
	})
	return may
}

// Exponents returns the plain spelling of each float64 that prints with an exponent, by what it prints as.
func (v Values) Exponents() map[string]string {
	plain := map[string]string{}
	v.withNumbers(func(n number) any {
		if printed := fmt.Sprint(n.given); printed == fmt.Sprint(n.float) && strings.Contains(printed, "e") {
			plain[printed] = n.String()
		}
		return nil
	})
	return plain
}

// number is one in any of the types that decoders give.
type number struct {
	given   any
	float   float64
	integer int64
	whole   bool
}

func numberOf(value any) (n number, is bool) {
	switch v := value.(type) {
	case int64:
		return number{value, float64(v), v, true}, true
	case float64:
		return number{value, v, int64(v), v == math.Trunc(v) && math.Abs(v) < math.MaxInt64}, true
	case json.Number:
		if integer, err := v.Int64(); err == nil {
			return numberOf(integer)
		}
		float, _ := v.Float64() // a decoder has checked its form
		return numberOf(float)
	default:
		return n, false
	}
}

func (n number) String() string {
	if n.whole {
		return strconv.FormatInt(n.integer, 10)
	}
	return strconv.FormatFloat(n.float, 'f', -1, 64)
}

func (v Values) withNumbers(convert func(number) any) Values {
	var walk func(any) any
	walk = func(node any) any {
		switch node := node.(type) {
		case map[string]any:
			fields := make(map[string]any, len(node))
			for key, field := range node {
				fields[key] = walk(field)
			}
			return fields
		case []any:
			items := make([]any, len(node))
			for i, item := range node {
				items[i] = walk(item)
			}
			return items
		}
		if n, is := numberOf(node); is {
			return convert(n)
		}
		return node
	}
	if v == nil {
		return nil
	}
	return walk(map[string]any(v)).(map[string]any)
}
