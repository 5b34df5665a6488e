// Command dist writes a release of Pinion, from the checkout that it runs in.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/pinion-fleet/pinion/hack/internal/dist"
)

func main() {
	release := dist.Release{Checkout: ".", Progress: os.Stdout}
	release.Manifests.AddFlags(pflag.CommandLine)
	pflag.StringVar(&release.Dir, "dir", "dist", "folder to write to")
	pflag.StringVar(&release.BaseURL, "base-url", "https://downloads.example/pinion", "where the archives will be hosted, for krew")
	platforms := pflag.String("platforms", runtime.GOOS+"/"+runtime.GOARCH, "each as OS/ARCH, with spaces or commas between them")
	pflag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if release.Platforms, err = dist.ParsePlatforms(*platforms); err == nil {
		err = release.Write(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}
