package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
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

// logFor returns where messages go. With JSON or YAML that is standard error, so that standard output can be parsed.
func (a *app) logFor(output format) io.Writer {
	if output.structured() {
		return a.ErrOut
	}
	return a.Out
}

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

// printNext prints one value of a stream, as --watch gives it.
func (f format) printNext(w io.Writer, value any) error {
	if f == formatYAML {
		fmt.Fprintln(w, "---")
	}
	return f.print(w, value)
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

// cleanLines is [message.Clean] for text whose line breaks are the CLI's own.
func cleanLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = message.Clean(line)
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
			cells[i] = cmp.Or(message.Clean(cell(c)), "-")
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

// paragraph sets lines off from what comes before them. It is "" for none.
func paragraph(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n" + joinLines(lines)
}

// joinLines cleans each line, and ends it with a line break.
func joinLines(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(message.Clean(line) + "\n")
	}
	return text.String()
}

// maxNamed bounds the names that a message lists.
const maxNamed = 10

// distinct returns the items' keys, sorted, once each.
func distinct[T any](items []T, key func(T) string) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = key(item)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// firstLines keeps the first few of some lines, and says how to see the others.
func firstLines(lines []string, howToSee string) []string {
	if more := len(lines) - maxNamed; more > 0 {
		return append(lines[:maxNamed:maxNamed], fmt.Sprintf("... and %d more: %s.", more, howToSee))
	}
	return lines
}
