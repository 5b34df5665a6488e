package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// completionTimeout keeps an unreachable hub from freezing the shell.
const completionTimeout = 3 * time.Second

// suggester lists the words that can follow the arguments typed so far.
type suggester func(ctx context.Context, hub *hubclient.Client, args []string) ([]string, error)

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // The flag's name is misspelt in this package.
	}
}

// completeArguments completes each positional argument with its own suggester.
func (a *app) completeArguments(suggesters ...suggester) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(suggesters) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(suggesters[len(args)])(cmd, args, typed)
	}
}

// complete completes the last word of a comma-separated list.
func (a *app) complete(suggest suggester) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		hub, err := a.connect()
		if err != nil {
			return nil, directive
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		words, err := suggest(ctx, hub, args)
		if err != nil {
			return nil, directive
		}
		return completions(words, typed), directive
	}
}

func completions(words []string, typed string) []string {
	before := typed[:strings.LastIndex(typed, ",")+1]
	var matches []string
	for _, word := range words {
		if strings.HasPrefix(before+word, typed) && !slices.Contains(strings.Split(before, ","), word) {
			matches = append(matches, before+message.Clean(word))
		}
	}
	return matches
}

func suggestClusters(ctx context.Context, hub *hubclient.Client, _ []string) ([]string, error) {
	return hub.ClusterNames(ctx)
}

func suggestAddOns(ctx context.Context, hub *hubclient.Client, _ []string) ([]string, error) {
	releases, err := hub.Releases(ctx)
	return distinct(releases, func(r v1alpha1.AddOnRelease) string { return r.Spec.AddOn }), err
}

func suggestVersions(ctx context.Context, hub *hubclient.Client, args []string) ([]string, error) {
	releases, err := hub.ReleasesOf(ctx, args[0])
	releases = slices.DeleteFunc(releases, func(r v1alpha1.AddOnRelease) bool { return r.Spec.Deprecated })
	slices.SortFunc(releases, newestFirst)
	var versions []string
	for _, r := range releases {
		versions = append(versions, string(version.Canonical(r.Spec.Version)))
	}
	return versions, err
}

func (f *rolloutFlags) suggestTargets(ctx context.Context, hub *hubclient.Client, args []string) ([]string, error) {
	if f.profile != "" {
		return nil, nil
	}
	if f.recommended || f.editsValues() {
		return suggestAddOns(ctx, hub, args)
	}
	releases, err := hub.Releases(ctx)
	releases = slices.DeleteFunc(releases, func(r v1alpha1.AddOnRelease) bool { return r.Spec.Deprecated })
	return distinct(releases, func(r v1alpha1.AddOnRelease) string {
		return r.Spec.AddOn + "@" + string(version.Canonical(r.Spec.Version))
	}), err
}

// suggestPinnedVersions includes deprecated versions, which are the ones to get away from.
func suggestPinnedVersions(ctx context.Context, hub *hubclient.Client, args []string) ([]string, error) {
	if len(args) == 0 {
		return nil, nil
	}
	pins, err := hub.Pins(ctx, hubclient.Scope{AddOn: args[0]})
	return distinct(pins, pinnedVersion), err
}

func suggestProfiles(ctx context.Context, hub *hubclient.Client, _ []string) ([]string, error) {
	return hub.ProfileNames(ctx)
}

func suggestRollouts(ctx context.Context, hub *hubclient.Client, _ []string) ([]string, error) {
	return hub.RolloutNames(ctx)
}

func (c *connection) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, err := c.loader().RawConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completions(slices.Sorted(maps.Keys(config.Contexts)), typed), cobra.ShellCompDirectiveNoFileComp
}
