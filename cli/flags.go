package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/values"
)

// choice is a flag that takes one of a few words, in any case.
type choice[T ~string] struct {
	value   *T
	allowed []string
}

func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Type() string { return strings.Join(c.allowed, "|") }

func (c choice[T]) Set(text string) error {
	for _, word := range c.allowed {
		if strings.EqualFold(word, text) {
			*c.value = T(word)
			return nil
		}
	}
	return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
}

func addChoice[T ~string](cmd *cobra.Command, value *T, name, shorthand, usage string, allowed ...T) {
	c := choice[T]{value: value}
	for _, word := range allowed {
		c.allowed = append(c.allowed, string(word))
	}
	cmd.Flags().VarP(c, name, shorthand, usage)
	completeFlag(cmd, name, cobra.FixedCompletions(c.allowed, cobra.ShellCompDirectiveNoFileComp))
}

// dryRun is how far a command goes. The zero value goes all the way.
type dryRun string

const (
	dryRunNone   dryRun = "none"
	dryRunClient dryRun = "client"
	dryRunServer dryRun = "server"
)

// addFlag adds --dry-run, which means bare when it has no value.
func (d *dryRun) addFlag(cmd *cobra.Command, bare dryRun) {
	addChoice(cmd, d, "dry-run", "", "change nothing: client only prints, server also has the hub check the change", dryRunNone, dryRunClient, dryRunServer)
	cmd.Flags().Lookup("dry-run").NoOptDefVal = string(bare)
}

func (d dryRun) enabled() bool { return d == dryRunClient || d == dryRunServer }

// option is the DryRun field of a request.
func (d dryRun) option() []string {
	if d.enabled() {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// maxInputBytes bounds a file named by a flag. It leaves room for comments
// around the largest values that a spec can hold.
const maxInputBytes = 4 << 20

// readInput reads a file, or standard input for "-".
func (a *app) readInput(path string) ([]byte, error) {
	in := a.In
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = f.Close() }()
		in = f
	}
	data, err := io.ReadAll(io.LimitReader(in, maxInputBytes+1))
	if len(data) > maxInputBytes {
		err = errors.Join(err, fmt.Errorf("%s is over the limit of %d MiB: check that it is the right file", path, maxInputBytes>>20))
	}
	return data, err
}

// readValues merges values files in order.
func (a *app) readValues(paths []string) (values.Values, error) {
	var merged values.Values
	for _, path := range paths {
		data, err := a.readInput(path)
		if err != nil {
			return nil, fmt.Errorf("reading values: %w", err)
		}
		parsed, err := chart.ParseValues(data)
		if err != nil {
			return nil, fmt.Errorf("reading values from %s: %w", path, err)
		}
		merged = values.Merge(merged, parsed)
	}
	return merged, values.Check(merged.Raw())
}
