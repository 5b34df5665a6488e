package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// format is the value of -o. The zero value is text for people.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
	formatWide format = "wide"
)

// addFlag adds -o, with JSON, YAML and any more formats.
func (f *format) addFlag(cmd *cobra.Command, more ...format) {
	addChoice(cmd, f, "output", "o", "output format", append([]format{formatJSON, formatYAML}, more...)...)
}

func (f format) structured() bool { return f == formatJSON || f == formatYAML }

// print writes value as JSON, or otherwise as YAML.
func (f format) print(w io.Writer, value any) error {
	if f != formatJSON {
		text, err := yaml.Marshal(value)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "    ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// object is a pointer to one of Pinion's kinds.
type object[T any] interface {
	*T
	metav1.Object
	runtime.Object
}

// printable returns an object as kubectl shows it: with its kind, and without managedFields.
func printable[T any, P object[T]](item T) P {
	o := P(&item)
	o.GetObjectKind().SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(reflect.TypeFor[T]().Name()))
	o.SetManagedFields(nil)
	return o
}

// list is kubectl's List, which kubectl apply reads back.
type list struct {
	metav1.TypeMeta `json:",inline"`
	Items           []runtime.Object `json:"items"`
}

func listOf[T any, P object[T]](items []T) list {
	l := list{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: []runtime.Object{}}
	for _, item := range items {
		l.Items = append(l.Items, printable[T, P](item))
	}
	return l
}

// clean returns text as one line that cannot move the cursor, set colors or reorder itself.
func clean(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		if !unicode.IsSpace(r) && unicode.In(r, unicode.Cc, unicode.Cf) {
			return -1
		}
		return r
	}, text)), " ")
}

// cleanLines is [clean] for text whose line breaks are the CLI's own.
func cleanLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = clean(line)
	}
	return strings.Join(lines, "\n")
}

// column is one column of a table of Ts.
type column[T any] struct {
	title string
	cell  func(T) string
}

// table lays rows out as kubectl does, with "-" for an empty cell.
func table[T any](rows []T, columns []column[T]) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	line := func(cell func(column[T]) string) {
		cells := make([]string, len(columns))
		for i, c := range columns {
			cells[i] = cmp.Or(clean(cell(c)), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	line(func(c column[T]) string { return c.title })
	for _, row := range rows {
		line(func(c column[T]) string { return c.cell(row) })
	}
	_ = w.Flush() // A strings.Builder takes every write.
	return text.String()
}

// ago returns "" for an absent time. A clock that is ahead of ours gives "0s ago".
func ago(t *metav1.Time, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	return span(t.Time, now) + " ago"
}

func span(from, to time.Time) string { return duration.HumanDuration(max(to.Sub(from), 0)) }

// sentence ends text with a full stop, so that another can follow.
func sentence(text string) string {
	if text == "" || strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}

// paragraph sets lines off from what comes before them. It is "" for none.
func paragraph(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString("\n" + clean(line))
	}
	return text.String() + "\n"
}
