package manual

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/cli"
	"github.com/pinion-fleet/pinion/deploy"
	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/test/sandbox/command"
)

func TestEveryCommandExists(t *testing.T) {
	for _, p := range readManual(t) {
		if err := checkCommands(t.Context(), p); err != nil {
			t.Error(err)
		}
	}
}

func TestAWrongCommandIsFound(t *testing.T) {
	for source, want := range map[string]string{
		"~~~sh\npinion pin hello 1.0.0 --clutser edge-1\n~~~":                "unknown flag: --clutser",
		"~~~sh\npinion pin hello 1.0.0\n~~~":                                 "missing --cluster",
		"~~~console\n$ true && pinion rollout pause\n~~~":                    "missing NAME",
		"<!-- not run: why -->\n~~~sh\nbin/pinion-sandbox up --dettach\n~~~": "unknown flag: --dettach",
		"~~~sh\npinion-sandbox cut\n~~~":                                     "takes one name",
		"~~~sh\nmake images REGISTRIES=x\n~~~":                               "reads no variable REGISTRIES",
		"~~~sh\nhelm install pinion deploy/chart --set replica=3\n~~~":       "replica",
		"~~~sh\nkubectl apply -f examples/absent.yaml\n~~~":                  "examples/absent.yaml is not in the checkout",
		"~~~sh\necho 'open\n~~~":                                             "closing quote",
		"Run ~pinion rollout revert~.":                                       `"revert"`,
		"Run ~pinion upgrade --latest~.":                                     "unknown flag: --latest",
		"Run ~pinion-sandbox stop~.":                                         `"stop"`,
		"Run ~make tests~.":                                                  "no target tests",
		"See ~hub/pin/absent.go~.":                                           "hub/pin/absent.go is not in the checkout",
	} {
		finds(t, checkCommands(t.Context(), sample(source)), want)
	}
}

// checkCommands looks at the commands in a page's blocks, and those that its text mentions.
func checkCommands(ctx context.Context, p page) error {
	if pageMarks[p.path].treatment == notChecked {
		return nil
	}
	var errs []error
	note := func(place string, words []string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %s: %w", place, strings.Join(words, " "), err))
		}
	}
	for _, b := range p.blocks {
		if b.treatment == notChecked {
			continue
		}
		for _, s := range b.scripts() {
			calls, err := s.calls()
			note(b.place, []string{s.text}, err)
			for _, words := range calls {
				note(b.place, words, errors.Join(checkCall(ctx, words), checkPaths(words)))
			}
		}
	}
	for _, span := range p.spans {
		words := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(span))
		if len(words) == 0 {
			continue
		}
		note(p.path, words, checkPaths(words))
		// A mention may leave arguments out, but may name nothing that does not exist.
		if err := checkCall(ctx, words); err != nil && misnamed.MatchString(err.Error()) {
			note(p.path, words, err)
		}
	}
	return errors.Join(errs...)
}

var misnamed = regexp.MustCompile(`unknown (command|flag|shorthand)|unexpected argument|the Makefile`)

func checkCall(ctx context.Context, words []string) error {
	switch strings.TrimPrefix(words[0], "bin/") {
	case "pinion":
		return checkPinion(ctx, words[1:])
	case "pinion-sandbox":
		return checkSandbox(words[1:])
	case "make":
		return checkMake(words[1:])
	case "helm":
		return checkHelm(ctx, words[1:])
	default:
		return nil
	}
}

// checkPinion runs the command with a kubeconfig that cannot exist, so it gets
// through its arguments and no further. Only a mistake in those points to the help.
func checkPinion(ctx context.Context, args []string) error {
	var stderr strings.Builder
	streams := genericiooptions.IOStreams{In: strings.NewReader(""), Out: io.Discard, ErrOut: &stderr}
	cli.Run(ctx, append([]string{"pinion", "--kubeconfig=" + filepath.Join(os.DevNull, "none")}, args...), streams, clock.RealClock{})
	if text := stderr.String(); strings.Contains(text, " --help'") || misnamed.MatchString(text) {
		return errors.New(squeeze(text))
	}
	return nil
}

func checkSandbox(args []string) error {
	cmd, rest, err := command.New().Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func checkMake(args []string) error {
	makefile, err := fs.ReadFile(checkout, "Makefile")
	if err != nil {
		return err
	}
	// The demo reads its variables itself.
	demo, err := fs.ReadFile(checkout, "examples/demo.sh")
	if err != nil {
		return err
	}
	for _, arg := range args {
		name, _, isVariable := strings.Cut(arg, "=")
		switch {
		case isVariable && !strings.Contains(string(makefile), "$("+name+")") && !strings.Contains(string(demo), "${"+name+":"):
			return fmt.Errorf("the Makefile reads no variable %s", name)
		case !isVariable && !strings.Contains(string(makefile), "\n"+name+":"):
			return fmt.Errorf("the Makefile has no target %s", name)
		}
	}
	return nil
}

// checkHelm renders Pinion's chart with the values that the command sets.
func checkHelm(ctx context.Context, args []string) error {
	set := values.Values{}
	for i := 1; i < len(args); i++ {
		if args[i-1] == "--set" {
			if err := strvals.ParseInto(args[i], set); err != nil {
				return err
			}
		}
	}
	if len(set) == 0 {
		return nil
	}
	_, err := deploy.Render(ctx, buildinfo.Version, v1alpha1.DefaultNamespace, set)
	return err
}

var sourcePath = regexp.MustCompile(`^(?:\./)?((?:\.ci|agent|apis|cli|cmd|deploy|docs|examples|hack|hub|internal|pinned|test|webhook)/[\w./-]*)$`)

func checkPaths(words []string) error {
	for _, word := range words {
		if m := sourcePath.FindStringSubmatch(word); m != nil {
			if _, err := fs.Stat(checkout, path.Clean(strings.TrimSuffix(m[1], "..."))); err != nil {
				return fmt.Errorf("%s is not in the checkout", m[1])
			}
		}
	}
	return nil
}
