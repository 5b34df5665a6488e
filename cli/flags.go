package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// checkWaitTimeout checks --wait-timeout, for which zero means no limit.
func checkWaitTimeout(timeout time.Duration) error {
	if timeout < 0 {
		return errors.New("--wait-timeout is negative: give a duration such as 10m")
	}
	return nil
}
