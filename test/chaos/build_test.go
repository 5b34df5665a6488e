package chaos

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

var (
	readsClock    = regexp.MustCompile(`\btime\.(Now|Since|Until)\b`)
	packageClause = regexp.MustCompile(`(?m)^package \w+$`)
)

// rigged returns a source file of the agent as a storm needs it, or nil if it needs no change.
// Lines keep their numbers.
func rigged(source []byte) []byte {
	changed := readsClock.ReplaceAll(source, []byte("rig.$1"))
	for old, with := range map[string]string{
		"metav1.NowMicro()": "metav1.NewMicroTime(rig.Now())",
		"metav1.Now()":      "metav1.NewTime(rig.Now())",
		"return agent.Run(": "rig.Attach(options.Cluster, spoke, hub); return agent.Run(",
	} {
		changed = bytes.ReplaceAll(changed, []byte(old), []byte(with))
	}
	if bytes.Equal(changed, source) {
		return nil
	}
	if readsClock.Match(source) {
		changed = append(changed, "\nvar _ time.Time\n"...)
	}
	changed = packageClause.ReplaceAll(changed, []byte(`$0; import "github.com/pinion-fleet/pinion/test/chaos/rig"`))
	return append(changed, "\nvar _ = rig.Now\n"...)
}

// buildPrograms returns a folder with the real hub, and an agent that package rig steers.
func buildPrograms() (dir string, err error) {
	bin, err := sandboxtest.Build()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(bin, "chaos")
	if err := buildAgent(filepath.Dir(bin), dir); err != nil {
		return "", err
	}
	if err := os.Symlink("../pinion-hub", filepath.Join(dir, "pinion-hub")); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return dir, nil
}

// buildAgent builds through an overlay, so the agent's own source has no hook for a storm.
func buildAgent(root, dir string) error {
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	sources := filepath.Join(dir, "overlay")
	if err := os.MkdirAll(sources, 0o755); err != nil {
		return err
	}
	for _, folder := range []string{"agent", "cmd/pinion-agent"} {
		if err := fs.WalkDir(os.DirFS(root), folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(filepath.Join(root, path))
			if source = rigged(source); source == nil {
				return err
			}
			standIn := filepath.Join(sources, strings.ReplaceAll(path, "/", "-")+".txt")
			overlay.Replace[filepath.Join(root, path)] = standIn
			return os.WriteFile(standIn, source, 0o644)
		}); err != nil {
			return err
		}
	}
	index := filepath.Join(sources, "index.json")
	text, err := json.Marshal(overlay)
	if err := errors.Join(err, os.WriteFile(index, text, 0o644)); err != nil {
		return err
	}
	build := exec.Command("go", "build", "-overlay", index, "-o", dir+string(filepath.Separator), "./cmd/pinion-agent")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the agent for a storm: %w\n%s", err, output)
	}
	return nil
}
