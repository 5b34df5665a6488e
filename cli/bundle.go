package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/bundle"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// bundleRetries is how often a request is repeated while its registry is unavailable. That takes about 15 seconds.
const bundleRetries = 4

func (a *app) bundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Carry releases, with their charts, images and signatures, across an air gap",
		Example: `  pinion bundle save hello@1.1.0 -o hello.tar
  pinion bundle load hello.tar --to oci://registry.example/pinion`,
		// Without these, cobra would answer a misspelt subcommand with success.
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.bundleSaveCommand(), a.bundleLoadCommand())
	return cmd
}

// bundleSaveFlags are the flags of pinion bundle save.
type bundleSaveFlags struct {
	options  bundle.SaveOptions
	profiles []string
	file     string
	login    loginFlags
}

func (a *app) bundleSaveCommand() *cobra.Command {
	var f bundleSaveFlags
	cmd := &cobra.Command{
		Use:   "save [ADDON@VERSION...] -o FILE",
		Short: "Write releases, with their charts, images and signatures, to a file",
		Long: `Write releases to a tar file in the OCI image layout, with their charts, the images
that those render, and the signatures of both. Images keep all their platforms.
Registries are read with the logins of helm registry login and docker login, and no
credential enters the file. After an interruption, the same command goes on from FILE.partial.`,
		Example: `  pinion bundle save hello@1.0.0 hello@1.1.0 -o hello.tar
  pinion bundle save --profile stores --image busybox:1.37 -o stores.tar`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args)+len(f.profiles)+len(f.options.Images) == 0:
				return usageError(cmd, errors.New("missing ADDON@VERSION, --profile or --image"))
			case f.file == "":
				return usageError(cmd, errors.New("missing -o: name the file to write"))
			}
			return a.saveBundle(cmd.Context(), args, f)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "output", "o", "", "file to write")
	flags.StringArrayVar(&f.profiles, "profile", nil, "save a profile's releases, with the images that its values and patches call for (repeatable)")
	flags.StringArrayVar(&f.options.Images, "image", nil, "image to save beside those that the charts name (repeatable)")
	flags.StringArrayVar(&f.options.SkipImages, "skip-image", nil, "image of a chart to leave out; without a tag, all of that name (repeatable)")
	flags.StringArrayVar(&f.options.PlainHTTPHosts, "plain-http-host", nil, "registry of images that may be read without TLS, as HOST[:PORT] (repeatable)")
	flags.StringVar(&f.login.caFile, "ca-file", "", "PEM file of the registries' private CAs")
	completeFlag(cmd, "profile", a.complete(suggestProfiles))
	return cmd
}

func (a *app) saveBundle(ctx context.Context, targets []string, f bundleSaveFlags) error {
	selection, err := a.selectForBundle(ctx, targets, f.profiles)
	if err != nil {
		return err
	}
	if f.options.Credentials, err = a.credentials(f.login); err != nil {
		return err
	}
	// Helm logs each value that a template misses, such as the passwords that it would look up on a cluster.
	defer slog.SetLogLoggerLevel(slog.SetLogLoggerLevel(slog.LevelError))
	progress := a.newTransferProgress()
	f.options.Retries, f.options.Observe = bundleRetries, progress.show
	saved, err := bundle.Save(ctx, selection, f.file, f.options)
	progress.screen.erase()
	if err != nil {
		return err
	}
	a.warnOfEach(saved.Warnings)
	lines := []string{fmt.Sprintf("Saved %s to %s (%s)", bundleContents(&saved.Inventory), f.file, byteSize(saved.Size))}
	if saved.Kept > 0 {
		lines = append(lines, fmt.Sprintf("Kept %s from an earlier try", byteSize(saved.Kept)))
	}
	for _, entry := range saved.Entries {
		if entry.Kind == bundle.KindChart || entry.Kind == bundle.KindImage {
			lines = append(lines, fmt.Sprintf("- %s %s", strings.ToLower(string(entry.Kind)), entry))
		}
	}
	if len(saved.Unsigned) > 0 {
		lines = append(lines, "No signature was found for "+message.List(saved.Unsigned, maxNamed))
	}
	fmt.Fprint(a.Out, joinLines(append(lines, "Digest: "+string(saved.Digest))))
	return nil
}

// selectForBundle needs no hub if nothing is named.
func (a *app) selectForBundle(ctx context.Context, targets, profiles []string) (*bundle.Selection, error) {
	if len(targets)+len(profiles) == 0 {
		return bundle.NewSelection(nil), nil
	}
	hub, err := a.connect()
	if err != nil {
		return nil, err
	}
	offered, err := hub.Releases(ctx)
	if err != nil {
		return nil, err
	}
	selection := bundle.NewSelection(offered)
	for _, target := range targets {
		addOn, text, hasVersion := strings.Cut(target, "@")
		if !hasVersion {
			return nil, fmt.Errorf("%q is not ADDON@VERSION: write one such as hello@1.1.0", target)
		}
		v, err := version.Parse(text)
		if err != nil {
			return nil, err
		}
		if err := selection.AddRelease(addOn, v); err != nil {
			return nil, err
		}
	}
	for _, name := range profiles {
		profile, err := hub.Profile(ctx, name)
		if err != nil {
			return nil, err
		}
		clusters, err := hub.SelectClusters(ctx, &profile.Spec.Clusters)
		if err != nil {
			return nil, err
		}
		if err := selection.AddProfile(profile, clusters); err != nil {
			return nil, err
		}
	}
	return selection, nil
}

// bundleLoadFlags are the flags of pinion bundle load.
type bundleLoadFlags struct {
	options          bundle.LoadOptions
	digest, secret   string
	distributeSecret bool
	login            loginFlags
	dryRun           hubclient.DryRun
}

func (a *app) bundleLoadCommand() *cobra.Command {
	var f bundleLoadFlags
	cmd := &cobra.Command{
		Use:   "load FILE --to oci://HOST/PATH",
		Short: "Push a bundle to a registry and create its releases",
		Long: `Check a bundle, push it below HOST/PATH, and create its releases, which pull from there.
No cluster changes. It prints the image rules with which clusters pull the images from there too.
A bundle that is truncated or altered is refused, as is a version that the hub has with
other content. After an interruption, the same command pushes only what is missing.`,
		Example: `  pinion bundle load hello.tar --to oci://registry.example/pinion`,
		Args:    arguments("FILE"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch {
			case f.options.To == "" && f.dryRun != hubclient.DryRunClient:
				return usageError(cmd, errors.New("missing --to: give the registry as oci://HOST/PATH"))
			case f.distributeSecret && f.secret == "":
				return usageError(cmd, errors.New("--distribute-secret has no Secret to send: name one with --secret"))
			case cmd.Flags().Changed("digest") && f.digest == "":
				return usageError(cmd, errors.New("--digest is empty: give the one that pinion bundle save printed"))
			}
			if f.options.To != "" {
				if f.options.To, err = bundle.ParseTarget(f.options.To); err != nil {
					return err
				}
			}
			return a.loadBundle(cmd.Context(), args[0], f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.To, "to", "", "registry and path to push below, as oci://HOST/PATH")
	flags.StringVar(&f.digest, "digest", "", "refuse the bundle unless it has this digest, which pinion bundle save printed")
	flags.StringVar(&f.secret, "secret", "", "Secret with which the hub and the agents pull the charts")
	flags.BoolVar(&f.distributeSecret, "distribute-secret", false, "have the hub send that Secret to the clusters")
	flags.BoolVar(&f.options.PlainHTTP, "plain-http", false, "allow a registry without TLS")
	flags.BoolVar(&f.options.Overwrite, "overwrite", false, "move the tags under which the registry has other content")
	f.login.addFlags(cmd)
	addDryRunFlag(cmd, &f.dryRun, hubclient.DryRunServer)
	return cmd
}

func (a *app) loadBundle(ctx context.Context, path string, f bundleLoadFlags) error {
	progress := a.newTransferProgress()
	file, err := bundle.Open(ctx, path, v1alpha1.Digest(f.digest), progress.show)
	progress.screen.erase()
	if err != nil {
		return err
	}
	defer file.Close()
	fmt.Fprintf(a.Out, "%s is whole: %s\nDigest: %s\n", message.Clean(path), bundleContents(&file.Inventory), file.Digest)
	if f.dryRun == hubclient.DryRunClient {
		return nil
	}
	if f.options.Credentials, err = a.credentials(f.login); err != nil {
		return err
	}
	var hub *hubclient.Client
	if len(file.Releases) > 0 {
		if hub, err = a.connect(); err != nil {
			return err
		}
	}
	if f.secret != "" {
		f.options.Secret = &v1alpha1.PullSecretReference{SecretReference: v1alpha1.SecretReference{Name: f.secret}, Distribute: f.distributeSecret}
	}
	f.options.Retries, f.options.Observe, f.options.DryRun = bundleRetries, progress.show, f.dryRun.Enabled()
	loaded, err := file.Load(ctx, hub, f.options)
	progress.screen.erase()
	if err != nil {
		return err
	}
	a.warnOfEach(loaded.Warnings)
	if len(file.Incomplete) > 0 {
		a.warn("the bundle may lack images of %s, as pinion bundle save explained", message.List(file.Incomplete, maxNamed))
	}
	fmt.Fprint(a.Out, loadedText(&file.Inventory, loaded, f.options))
	return nil
}

func loadedText(inventory *bundle.Inventory, loaded *bundle.Loaded, options bundle.LoadOptions) string {
	var lines []string
	created := "Would create"
	if !options.DryRun {
		created = "Created"
		lines = append(lines, fmt.Sprintf("Pushed to %s, which lacked %s of it", options.To, byteSize(loaded.Uploaded)))
	}
	for _, release := range loaded.Created {
		lines = append(lines, fmt.Sprintf("%s the release %s, from %s", created, release.Name, release.Spec.Helm.Chart))
	}
	for _, release := range loaded.Existing {
		lines = append(lines, fmt.Sprintf("The release %s exists already, with this content", release.Name))
	}
	if len(loaded.Rules) > 0 {
		lines = append(lines, "", "Clusters pull the images from there once their profile's spec has these rules:", "images:")
	}
	for _, rule := range loaded.Rules {
		lines = append(lines, fmt.Sprintf("- {from: %q, to: %q}", rule.From, rule.To))
	}
	if len(inventory.BeyondRules) > 0 {
		lines = append(lines, "", "Charts name these images where no rule reaches, as in an argument, so set them with values or a patch:")
	}
	for _, image := range inventory.BeyondRules {
		lines = append(lines, "- "+image)
	}
	return joinLines(lines)
}

func bundleContents(v *bundle.Inventory) string {
	return message.Count(len(v.Releases), "release") + " and " + message.Count(v.Count(bundle.KindImage), "image")
}

// transferProgress shows a bundle's progress on standard error: in place on a terminal, and otherwise a line at a time.
type transferProgress struct {
	app    *app
	screen *screen
	stage  string
	shown  time.Time
}

func (a *app) newTransferProgress() *transferProgress {
	return &transferProgress{app: a, screen: newScreen(a.ErrOut)}
}

func (t *transferProgress) show(p bundle.Progress) {
	interval := 10 * time.Second
	if t.screen != nil {
		interval = 100 * time.Millisecond
	}
	if p.Stage == t.stage && t.app.clock.Since(t.shown) < interval {
		return
	}
	t.stage, t.shown = p.Stage, t.app.clock.Now()
	line := message.Clean(p.Stage)
	if p.Total > 0 {
		line += fmt.Sprintf(": %s of %s (%d%%)", byteSize(p.Done), byteSize(p.Total), 100*p.Done/p.Total)
	}
	if t.screen != nil {
		t.screen.draw([]string{line})
	} else {
		fmt.Fprintln(t.app.ErrOut, line)
	}
}

func byteSize(n int64) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if size := int64(1) << (30 - 10*i); n >= size {
			return fmt.Sprintf("%.1f %s", float64(n)/float64(size), unit)
		}
	}
	return fmt.Sprintf("%d B", n)
}
