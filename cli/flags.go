package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/utils/clock"

	"github.com/pinion-fleet/pinion/internal/hubclient"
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

// addDryRunFlag adds --dry-run, which means bare when it has no value.
func addDryRunFlag(cmd *cobra.Command, dryRun *hubclient.DryRun, bare hubclient.DryRun) {
	addChoice(cmd, dryRun, "dry-run", "", "change nothing: client only prints, server also has the hub check the change", hubclient.DryRunNone, hubclient.DryRunClient, hubclient.DryRunServer)
	cmd.Flags().Lookup("dry-run").NoOptDefVal = string(bare)
}

// markDryRun adds to the report of a change that it was not made, if it was not.
func markDryRun(dryRun hubclient.DryRun, report string) string {
	if dryRun.Enabled() {
		return report + " (dry run)"
	}
	return report
}

// ifGiven returns the value of a flag that is on the command line, and nil for any other.
func ifGiven[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}

// checkWaitTimeout checks --wait-timeout, for which zero means no limit.
func checkWaitTimeout(timeout time.Duration) error {
	if timeout < 0 {
		return errors.New("--wait-timeout is negative: give a duration such as 10m")
	}
	return nil
}

// afterWaitTimeout fires when --wait-timeout has passed, and so never if that is zero.
func afterWaitTimeout(clk clock.Clock, timeout time.Duration) <-chan time.Time {
	if timeout == 0 {
		return nil
	}
	return clk.After(timeout)
}

// refuseBlank makes a command refuse an empty value of some flags. An unset shell
// variable must not widen the selection, drop the canaries or start at once.
func refuseBlank(cmd *cobra.Command, names ...string) {
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		for _, name := range names {
			if flag := cmd.Flags().Lookup(name); flag.Changed && isBlank(flag.Value) {
				return usageError(cmd, fmt.Errorf("--%s is empty: give it a value, or leave it out", name))
			}
		}
		if earlier == nil {
			return nil
		}
		return earlier(cmd, args)
	}
}

// isBlank reports whether a flag's value, or each item of its list, has only spaces and commas.
func isBlank(value pflag.Value) bool {
	text := value.String()
	if list, ok := value.(pflag.SliceValue); ok {
		text = strings.Join(list.GetSlice(), "")
	}
	return strings.Trim(text, ", ") == ""
}
