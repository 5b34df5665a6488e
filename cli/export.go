package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/internal/export"
	"github.com/pinion-fleet/pinion/internal/message"
)

func (a *app) exportCommand() *cobra.Command {
	var (
		addOns    []string
		overwrite bool
	)
	cmd := &cobra.Command{
		Use:   "export DIR",
		Short: "Write the fleet's profiles, releases, pins, catalogs, schedules and mirrors as files for Git",
		Long: `Write the fleet's profiles, releases, pins, catalogs, schedules and mirrors as files for Git.

DIR/clusters holds the profiles, and the pins that no profile makes. DIR/hub holds what
those depend on. Apply hub and then clusters, with
  kubectl apply --server-side -k DIR

It changes nothing on the hub, and deletes no file. It says what it leaves out.
It writes nothing while a value looks like a secret.
With --addon it refuses a folder whose kustomizations list more than it exports, such as a full export.`,
		Example: "  pinion export fleet\n  pinion export fleet --overwrite\n  pinion export hello-only --addon hello",
		Args:    arguments("DIR"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, dir := cmd.Context(), args[0]
			switch {
			case dir == "":
				return errors.New("DIR is empty: give a folder, or . for this one")
			case cmd.Flags().Changed("addon") && len(addOns) == 0:
				return errors.New("--addon is empty: give an add-on, or leave it out for all")
			}
			hub, err := a.connect()
			if err != nil {
				return err
			}
			for _, addOn := range addOns {
				if err := hub.CheckAddOn(ctx, addOn); err != nil {
					return err
				}
			}
			all, err := export.Read(ctx, hub)
			if err != nil {
				return err
			}
			files, err := all.Prepare(addOns)
			if err != nil {
				return err
			}
			unlisted, err := files.Save(ctx, dir, overwrite)
			if err != nil {
				return err
			}
			counts := []string{
				message.Count(files.Profiles, "profile"), message.Count(files.Releases, "release"), message.Count(files.Pins, "pin"),
				message.Count(files.Catalogs, "catalog"), message.Count(files.Schedules, "schedule"),
			}
			if files.Mirrors > 0 {
				counts = append(counts, message.Count(files.Mirrors, "mirror"))
			}
			last := len(counts) - 1
			fmt.Fprintf(a.Out, "Exported %s and %s to %s.\n%s", strings.Join(counts[:last], ", "), counts[last], message.Clean(dir), paragraph(files.LeftOut))
			a.warnOfEach(files.Caveats)
			if len(unlisted) > 0 {
				a.warn("no exported kustomization lists %s. Delete them, or add them to one", message.List(unlisted, maxNamed))
			}
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&addOns, "addon", nil, "export only these add-ons, the schedules and mirrors that cover them, and the profiles that have no other")
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace files that have other content")
	return cmd
}
