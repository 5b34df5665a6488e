package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/validate"
)

func (a *app) validateCommand() *cobra.Command {
	var (
		output format
		strict bool
	)
	cmd := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check files of profiles, pins, releases and schedules, with no cluster",
		Long: `Check Pinion's objects in YAML and JSON files with the hub's own rules. It needs no
cluster and no kubeconfig. The paths are files or folders, and count as one fleet:
their releases, catalogs and profiles stand in for the hub's. "-" is standard input.

What the hub would refuse is an error, and so is a value that looks like a secret.
What cannot be checked here is a warning. So is a requirement that is not pinned, a file
that its kustomization leaves out, and a cluster's name that looks mistyped.`,
		Example: `  pinion validate fleet/
  kustomize build fleet/ | pinion validate --strict -`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return usageError(cmd, errors.New("missing PATH"))
			case len(args) > 1 && slices.Contains(args, "-"):
				return usageError(cmd, errors.New(`"-" cannot be combined with other paths: save the input to a file`))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			files, err := a.filesToValidate(paths)
			if err != nil {
				return err
			}
			report, err := validate.Check(cmd.Context(), files, a.clock.Now())
			if err != nil {
				return err
			}
			if !output.structured() {
				printProblems(a.Out, report.Problems)
			} else if err := output.print(a.Out, report); err != nil {
				return err
			}
			summary := fmt.Sprintf("%s checked: %s, %s",
				message.Count(report.Objects, "object"), message.Count(report.Errors, "error"), message.Count(report.Warnings, "warning"))
			switch {
			case report.Objects == 0 && report.Errors == 0:
				return fmt.Errorf("nothing to check: no object of Pinion's was found in %s. Give a path that holds them in .yaml, .yml or .json files",
					message.List(paths, 3))
			case report.Errors > 0 || strict && report.Warnings > 0:
				return errors.New(summary)
			case !output.structured():
				fmt.Fprintln(a.Out, summary)
			}
			return nil
		},
	}
	output.addFlag(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return cmd
}

func printProblems(w io.Writer, problems []validate.Problem) {
	for _, p := range problems {
		parts := []string{fmt.Sprintf("%s:%d", p.File, p.Line), string(p.Severity), p.Object, p.Field, p.Message}
		fmt.Fprintln(w, message.Clean(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")))
	}
}

// filesToValidate opens the paths from the top of their volume, since a kustomization may name a base above them.
func (a *app) filesToValidate(paths []string) (validate.Files, error) {
	if paths[0] == "-" {
		const name = "stdin"
		data, err := io.ReadAll(io.LimitReader(a.In, manifest.MaxFileSize+1))
		return validate.Files{FS: fstest.MapFS{name: {Data: data}}, Roots: []string{name}, Display: func(string) string { return name }}, err
	}
	here, err := realPath(".")
	if err != nil {
		return validate.Files{}, err
	}
	var top string
	var roots []string
	for _, path := range paths {
		resolved, err := realPath(path)
		if errors.Is(err, fs.ErrNotExist) {
			return validate.Files{}, fmt.Errorf("%s does not exist: give a file or folder of Pinion's objects", path)
		} else if err != nil {
			return validate.Files{}, err
		}
		volume := filepath.VolumeName(resolved) + string(filepath.Separator)
		if top != "" && top != volume {
			return validate.Files{}, fmt.Errorf("%s is not on %s: give paths on one drive", path, top)
		}
		root, err := filepath.Rel(volume, resolved)
		if err != nil {
			return validate.Files{}, err
		}
		top, roots = volume, append(roots, filepath.ToSlash(root))
	}
	return validate.Files{FS: os.DirFS(top), Roots: roots, Display: func(name string) string {
		name = filepath.Join(top, name)
		if relative, err := filepath.Rel(here, name); err == nil && !filepath.IsAbs(paths[0]) {
			return relative
		}
		return name
	}}, nil
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
