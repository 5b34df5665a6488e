package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// The names here are constants and literals that no program lists, so they are read from the source.

func TestTheWordsOfAStatus(t *testing.T) {
	now := names{}
	now.addMatches(t, "reason ", `\bReason = "(\w+)"`, "apis")
	now.addMatches(t, "condition ", `\bCondition\w+ += "(\w+)"`, "apis")
	for _, check := range v1alpha1.Checks {
		now["check "+string(check)] = shape{}
	}
	pin(t, "status.txt", now)
}

// Some of these are stored state too, such as the marks on a cordoned node, a held DaemonSet and an applied CRD.
func TestTheLabelsAnnotationsAndFinalizers(t *testing.T) {
	now := names{}
	now.addMatches(t, v1alpha1.GroupName, `GroupName \+ "(/[\w-]+)"`, "agent", "apis", "cli", "hub", "internal", "webhook")
	pin(t, "keys.txt", now)
}

func TestTheRoles(t *testing.T) {
	now := names{}
	now.addMatches(t, "", `name: (pinion:[\w-]+)`, "deploy/chart/templates/roles.yaml")
	pin(t, "roles.txt", now)
}

func TestTheDashboardsRoutes(t *testing.T) {
	now := names{}
	now.addMatches(t, "", `"((?:GET|POST) /[^"]*)"`, "internal/dashboard")
	now.addMatches(t, "action ", `(?m)^\t"(/[^"]+)":`, "internal/dashboard")
	now.addMatches(t, "parameter ", `\b(?:[gG]et|FormValue)\("([a-z]+)"\)`, "internal/dashboard")
	pin(t, "routes.txt", now)
}

func TestTheMetricsAndAlerts(t *testing.T) {
	now := names{}
	now.addMatches(t, "alert ", `alert: (\w+)`, "deploy/chart/monitoring")
	for _, path := range sources(t, "hub") {
		if filepath.Ext(path) == ".go" {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			must(t, err)
			now.addMetrics(file)
		}
	}
	pin(t, "metrics.txt", now)
}

var metricWord = regexp.MustCompile(`^"[a-z_]+"$`)

// addMetrics finds the calls that declare a metric: its name is their first word, and its labels the others.
func (n names) addMetrics(file *ast.File) {
	for node := range ast.Preorder(file) {
		call, ok := node.(*ast.CallExpr)
		if !ok {
			continue
		}
		var words []string
		ast.Inspect(call, func(within ast.Node) bool {
			if literal, ok := within.(*ast.BasicLit); ok && metricWord.MatchString(literal.Value) {
				words = append(words, strings.Trim(literal.Value, `"`))
			}
			_, isCall := within.(*ast.CallExpr)
			return within == node || !isCall
		})
		if len(words) > 0 && strings.HasPrefix(words[0], "pinion_") {
			n["metric "+words[0]] = shape{Has: slices.Sorted(slices.Values(words[1:]))}
		}
	}
}

// addMatches adds what a pattern's group matches below some roots.
func (n names) addMatches(t *testing.T, prefix, pattern string, roots ...string) {
	t.Helper()
	expression := regexp.MustCompile(pattern)
	for _, path := range sources(t, roots...) {
		for _, match := range expression.FindAllSubmatch(read(t, path), -1) {
			n[prefix+string(match[1])] = shape{}
		}
	}
}

// sources returns the product's Go and YAML files below some roots.
func sources(t *testing.T, roots ...string) (paths []string) {
	t.Helper()
	product, test := regexp.MustCompile(`\.(go|yaml)$`), regexp.MustCompile(`_test\.\w+$|/testdata/`)
	for _, root := range roots {
		must(t, filepath.WalkDir(filepath.Join(checkout, root), func(path string, _ fs.DirEntry, err error) error {
			if product.MatchString(path) && !test.MatchString(path) {
				paths = append(paths, path)
			}
			return err
		}))
	}
	return paths
}
