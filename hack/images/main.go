// Command images writes the images of Pinion's hub and agent as tarballs, and
// pushes them if it is given a registry.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/pinion-fleet/pinion/hack/internal/dist"
)

func main() {
	images := dist.Images{Progress: os.Stdout}
	pflag.StringVar(&images.Dir, "dir", "dist", "folder for the tarballs")
	pflag.StringVar(&images.Architecture, "arch", runtime.GOARCH, "architecture of the nodes, as in GOARCH")
	pflag.StringVar(&images.Registry, "push", "", "HOST/PATH to push to, with the credentials of 'docker login'")
	pflag.Parse()
	if err := images.Write(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}
