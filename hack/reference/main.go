// Command reference writes docs/api.md from the CRDs, and docs/cli.md from the
// programs' help. Run it in the checkout's root, after the CRDs are generated.
// The same source gives the same bytes on any machine.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

const (
	definitionsDir = "deploy/chart/definitions"
	binDir         = "bin/"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	kinds, err := readKinds(definitionsDir)
	if err != nil {
		return err
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binDir, "./cmd/...").CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, output)
	}
	cli, err := cliPage(ctx, binDir)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile("docs/api.md", apiPage(kinds), 0o644), os.WriteFile("docs/cli.md", cli, 0o644))
}
