package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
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
