package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/publish"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// publishFlags are the flags of pinion publish.
type publishFlags struct {
	// options lacks its Settings until the flags below have been read.
	options publish.Options

	namespace, releaseName, secret  string
	plainHTTP, skipSchemaValidation bool
	distributeSecret, helmTest      bool
	allowInstances                  bool
	postHooks                       v1alpha1.PostHooks
	stableFor                       time.Duration
	disruption                      v1alpha1.Disruption
	minFreeDisk                     string
	files, requires                 []string

	login  loginFlags
	output format
}

func (a *app) publishCommand() *cobra.Command {
	var f publishFlags
	cmd := &cobra.Command{
		Use:   "publish CHART --to oci://HOST/PATH",
		Short: "Push a chart and create its release",
		Long: `Push a chart to an OCI registry, as HOST/PATH/NAME, and create its AddOnRelease.

CHART is a chart's folder, a .tgz, or a folder of plain manifests. No cluster
changes. Publishing the same content again does nothing, and other content under
a version that has a release, or a tag in the registry, is refused. Only
--post-hooks, --skip-schema-validation, --distribute-secret, --helm-test,
--requires, --disruption and --min-free-disk update a release that exists.

The new release keeps the settings of the version before it, such as its values, namespace
and requirements. A flag replaces its setting, and --fresh keeps none.

Every reader of a release sees its values, so passwords, tokens and keys are refused.`,
		Example: `  pinion publish ./hello --to oci://registry.example/charts
  pinion publish ./manifests --addon logs --version 1.0.0 --to oci://registry.example/charts`,
		Args: arguments("CHART"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case f.options.To == "":
				return usageError(cmd, errors.New("missing --to: give the registry as oci://HOST/PATH"))
			case f.login.passwordStdin && slices.Contains(f.files, "-"):
				return usageError(cmd, errors.New("the password and values cannot both come from standard input: put the values in a file"))
			case cmd.Flags().Changed("version") && f.options.Version == "":
				return usageError(cmd, errors.New("--version is empty: give one exact version, such as 1.2.3"))
			}
			given, err := a.readValues(f.files)
			if err != nil {
				return err
			}
			requires, err := publish.ParseRequirements(f.requires)
			if err != nil {
				return usageError(cmd, err)
			}
			f.options.Settings = publish.Settings{
				Namespace:            ifGiven(cmd, "namespace", f.namespace),
				ReleaseName:          ifGiven(cmd, "release-name", f.releaseName),
				Secret:               ifGiven(cmd, "secret", f.secret),
				DistributeSecret:     ifGiven(cmd, "distribute-secret", f.distributeSecret),
				PlainHTTP:            ifGiven(cmd, "plain-http", f.plainHTTP),
				AllowInstances:       ifGiven(cmd, "allow-instances", f.allowInstances),
				SkipSchemaValidation: ifGiven(cmd, "skip-schema-validation", f.skipSchemaValidation),
				PostHooks:            ifGiven(cmd, "post-hooks", f.postHooks),
				Values:               ifGiven(cmd, "values", given),
				StableFor:            ifGiven(cmd, "stable-for", metav1.Duration{Duration: f.stableFor}),
				HelmTest:             ifGiven(cmd, "helm-test", f.helmTest),
				Requires:             ifGiven(cmd, "requires", requires),
				Disruption:           ifGiven(cmd, "disruption", f.disruption),
				MinFreeDisk:          ifGiven(cmd, "min-free-disk", v1alpha1.DiskSize(f.minFreeDisk)),
			}
			return a.publish(cmd.Context(), args[0], f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.To, "to", "", "registry to push to, as oci://HOST/PATH (required)")
	flags.StringVar(&f.options.AddOn, "addon", "", "name of the add-on (default: that of the chart, or of the folder of manifests)")
	flags.StringVar(&f.options.Version, "version", "", "version to publish as, replacing the chart's (required for plain manifests)")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace to install into on each cluster (default: the add-on's name)")
	flags.StringVar(&f.releaseName, "release-name", "", "name of the Helm release on each cluster (default: the add-on's name)")
	flags.StringArrayVarP(&f.files, "values", "f", nil, "YAML file of Helm values for every cluster, or - for standard input (repeatable)")
	flags.StringSliceVar(&f.options.NotSecret, "not-secret", nil, "value that only looks secret, and may stay in the release (repeatable, or a comma-separated list)")
	flags.StringVar(&f.secret, "secret", "", "Secret in Pinion's namespace with which the hub and the agents pull the chart")
	flags.BoolVar(&f.distributeSecret, "distribute-secret", false, "have the hub send that Secret, sealed, to each cluster that pins the release")
	flags.BoolVar(&f.plainHTTP, "plain-http", false, "allow a registry without TLS, here and on every cluster (loopback never needs it)")
	flags.DurationVar(&f.stableFor, "stable-for", 0, "how long the workloads must stay ready before a step succeeds (default: the hub's choice)")
	flags.BoolVar(&f.helmTest, "helm-test", false, "have each cluster pass the chart's tests before a step succeeds (--helm-test=false turns that off)")
	flags.StringArrayVar(&f.requires, "requires", nil, `add-on that must run on the cluster first, as ADDON or ADDON@RANGE (repeatable; --requires "" for none)`)
	addChoice(cmd, &f.disruption, "disruption", "", "what an upgrade does to a cluster: Nodes drains one node at a time (default: None)", v1alpha1.DisruptionNone, v1alpha1.DisruptionNodes)
	flags.StringVar(&f.minFreeDisk, "min-free-disk", "", `disk space that a node must have free to get this version, such as 2Gi (--min-free-disk "" for none)`)
	addChoice(cmd, &f.postHooks, "post-hooks", "", "when post-install and post-upgrade hooks run: AfterApply is for pods that wait for them (default: AfterReady)", v1alpha1.PostHooksAfterReady, v1alpha1.PostHooksAfterApply)
	flags.BoolVar(&f.allowInstances, "allow-instances", false, "let a cluster run the chart several times, with pins named ADDON.INSTANCE")
	flags.BoolVar(&f.skipSchemaValidation, "skip-schema-validation", false, "do not check values against the chart's values.schema.json")
	flags.BoolVar(&f.options.Fresh, "fresh", false, "carry over no settings from the previous release")
	flags.BoolVar(&f.options.Overwrite, "overwrite", false, "replace other content that the registry has under the version's tag, if the version has no release")
	f.login.addFlags(cmd)
	addDryRunFlag(cmd, &f.options.DryRun, hubclient.DryRunClient)
	f.output.addFlag(cmd)
	completeFlag(cmd, "addon", a.complete(suggestAddOns))
	return cmd
}

func (a *app) publish(ctx context.Context, path string, f publishFlags) error {
	p, err := publish.Prepare(path, f.options)
	if err != nil {
		return err
	}
	if skipped := p.Package.Skipped; len(skipped) > 0 {
		a.warn("left out, as holding no objects to install: %s", message.List(skipped, maxNamed))
	}
	if f.options.DryRun == hubclient.DryRunClient {
		if err := p.CheckNoSecrets(); err != nil {
			return err
		}
		if !f.options.Fresh {
			a.warn("this dry run does not ask the hub, so it lacks the settings of the previous release: --dry-run=server shows them")
		}
		return f.output.print(a.Out, printable(*p.Release))
	}
	creds, err := a.credentials(f.login)
	if err != nil {
		return err
	}
	hub, err := a.connect()
	if err != nil {
		return err
	}
	result, err := p.Publish(ctx, hub, creds)
	if err != nil {
		return err
	}
	if f.output.structured() || f.options.DryRun.Enabled() {
		fmt.Fprint(a.ErrOut, joinLines(result.Notes))
		return f.output.print(a.Out, printable(*result.Release))
	}
	fmt.Fprint(a.Out, cleanLines(result.Summary)+"\n"+joinLines(result.Notes))
	return nil
}

// loginFlags say how this machine reaches a registry. They never enter a release.
type loginFlags struct {
	username      string
	passwordStdin bool
	caFile        string
}

func (f *loginFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.username, "username", "", "user to push as (default: that of helm registry login or docker login)")
	flags.BoolVar(&f.passwordStdin, "password-stdin", false, "read the user's password from standard input")
	flags.StringVar(&f.caFile, "ca-file", "", "PEM file of the registry's private CA")
	cmd.MarkFlagsRequiredTogether("username", "password-stdin")
}

func (a *app) credentials(f loginFlags) (registry.Credentials, error) {
	creds := publish.StoredCredentials()
	if f.passwordStdin {
		input, err := a.readInput("-")
		if err != nil {
			return creds, fmt.Errorf("reading the password: %w", err)
		}
		password := strings.TrimRight(string(input), "\r\n")
		if f.username == "" || password == "" {
			return creds, errors.New("the username or the password is empty: give --username, and pipe the password in")
		}
		creds = registry.CredentialsFromPassword(f.username, password)
	}
	if f.caFile == "" {
		return creds, nil
	}
	pem, err := a.readInput(f.caFile)
	if err == nil {
		creds, err = creds.WithCA(pem)
	}
	if err != nil {
		return creds, fmt.Errorf("--ca-file %s: %w", f.caFile, err)
	}
	return creds, nil
}
