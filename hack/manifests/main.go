// Command manifests writes Pinion's chart as plain manifests, for a hub that is
// managed without Helm.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/pinion-fleet/pinion/hack/internal/dist"
)

func main() {
	var manifests dist.Manifests
	manifests.AddFlags(pflag.CommandLine)
	dir := pflag.String("dir", "dist/manifests", "folder to write to")
	pflag.Parse()
	if err := manifests.Write(context.Background(), *dir); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
	fmt.Printf("Wrote base.yaml and hub.yaml to %s\n", *dir)
}
