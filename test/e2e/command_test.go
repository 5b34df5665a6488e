package e2e

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/test/sandbox"
)

// result is how a command ended.
type result struct {
	t              testing.TB
	line           string
	stdout, stderr string
	code           int
}

func pinion(t testing.TB, args ...string) result {
	t.Helper()
	return run(t, "", "pinion", args...)
}

func kubectl(t testing.TB, args ...string) result {
	t.Helper()
	return run(t, "", "kubectl", args...)
}

// apply gives a manifest to kubectl apply.
func apply(t testing.TB, manifest string, args ...string) result {
	t.Helper()
	return run(t, manifest, "kubectl", append([]string{"apply", "-f", "-"}, args...)...)
}

func run(t testing.TB, stdin, program string, args ...string) result {
	t.Helper()
	return runIn(t, fleet, stdin, program, args...)
}

func runIn(t testing.TB, s *sandbox.Sandbox, stdin, program string, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := s.Command(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	line := program + " " + strings.Join(args, " ")
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || ctx.Err() != nil) {
		t.Fatalf("%s: %v\n%s%s", line, errors.Join(err, ctx.Err()), &stdout, &stderr)
	}
	return result{t: t, line: line, stdout: stdout.String(), stderr: stderr.String(), code: cmd.ProcessState.ExitCode()}
}

// ok checks that the command succeeded and printed each of the phrases.
func (r result) ok(phrases ...string) result {
	r.t.Helper()
	r.exited(0)
	says(r.t, r.stdout, phrases...)
	return r
}

// fails checks that the command failed, with each of the phrases in its errors.
func (r result) fails(phrases ...string) result {
	r.t.Helper()
	r.exited(1)
	says(r.t, r.stderr, phrases...)
	return r
}

func (r result) exited(code int) {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("%s exited with %d, want %d:\n%s%s", r.line, r.code, code, r.stdout, r.stderr)
	}
}

// table checks that the output has a table that begins with these rows, each
// given by its leading cells.
func (r result) table(rows ...string) {
	r.t.Helper()
	var got []string
	for line := range strings.Lines(r.stdout) {
		if len(got) == len(rows) {
			break
		}
		cells := strings.Fields(line)
		row := strings.Join(cells[:min(len(cells), len(strings.Fields(rows[len(got)])))], " ")
		if len(got) > 0 || row == rows[0] {
			got = append(got, row)
		}
	}
	equal(r.t, r.line+" printed\n"+r.stdout+"rows", got, rows)
}
