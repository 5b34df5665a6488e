// Package cli holds the commands of pinion. A command parses its arguments, calls a package
// in internal/, and prints. It is in the file of its name, and its larger parts are in files that
// start with that name. The change files have what pin, rollback, retry and uninstall share.
//
// A command writes its result to standard output, and warnings and errors to
// standard error. It changes only the fields that it was asked to change, under
// an optimistic lock. It reports success only from a status that describes the
// spec it wrote. Text from a cluster never reaches the terminal with control
// characters in it.
package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/internal/message"
)

// app is what the commands share.
type app struct {
	genericiooptions.IOStreams
	clock      clock.WithTicker
	connection connection
}

// Run runs the command line args, which start with the program's name, and
// returns its exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams, clk clock.WithTicker) int {
	a := &app{IOStreams: streams, clock: clk}
	root := a.rootCommand()
	rest := append([]string{}, args[1:]...)
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl_complete-pinion":
		rest = append([]string{cobra.ShellCompRequestCmd}, rest...)
	case "kubectl-pinion":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl pinion"}
	}
	root.SetArgs(rest)
	// client-go would log the failures that the commands report in their own words.
	if err := root.ExecuteContext(klog.NewContext(ctx, logr.Discard())); err != nil {
		fmt.Fprintln(a.ErrOut, "error:", cleanLines(err.Error()))
		return 1
	}
	return 0
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "pinion",
		Short: "Pin, upgrade and roll back add-ons across an Open Cluster Management fleet",
		Long: `Pin, upgrade and roll back add-ons across an Open Cluster Management fleet.

A release offers one version of an add-on. A pin sets the version on one cluster.
A rollout moves the pins of many clusters, in waves. Your kubeconfig names the hub.`,
		Example: `  pinion publish ./hello --version 1.1.0 --to oci://registry.example/charts
  pinion pin hello 1.1.0 --cluster edge-1 --wait
  pinion upgrade hello@1.1.0 --all --max-concurrency 10% --wait
  pinion status`,
		Version:       buildinfo.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(usageError)
	a.connection.addFlags(root)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Offer versions:", a.publishCommand(), a.importCommand(), a.bundleCommand(), a.versionsCommand())
	group("Change clusters:", a.pinCommand(), a.rollbackCommand(), a.retryCommand(), a.uninstallCommand())
	group("Change the fleet:", a.planCommand(), a.upgradeCommand(), a.rolloutCommand())
	group("Keep the fleet in Git:", a.exportCommand(), a.validateCommand())
	group("Choose when:", a.freezeCommand(), a.unfreezeCommand(), a.vetoCommand(), a.windowsCommand())
	group("Inspect the fleet:", a.statusCommand(), a.infoCommand(), a.historyCommand(), a.auditCommand(), a.valuesCommand(), a.dashboardCommand())
	return root
}

func (a *app) warn(format string, args ...any) {
	fmt.Fprintln(a.ErrOut, "Warning:", message.Clean(fmt.Sprintf(format, args...)))
}

func (a *app) warnOfEach(warnings []string) {
	for _, warning := range warnings {
		a.warn("%s", warning)
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
}

// arguments takes the named positional arguments and no others. The last may be
// in brackets, which makes it optional.
func arguments(names ...string) cobra.PositionalArgs {
	required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "[") })
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(required):
			return usageError(cmd, fmt.Errorf("missing %s", strings.Join(required[len(args):], " and ")))
		case len(args) > len(names):
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
		}
		return nil
	}
}
