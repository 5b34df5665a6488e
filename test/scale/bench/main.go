//go:build linux

// Command bench times one rollout across a large fleet, and ends with one line of JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/test/internal/ocmbed"
)

// settings are the command's flags.
type settings struct {
	clusters, addOns int
	idle             time.Duration
	binDir, profiles string
	ocm              ocmbed.Source
	configs          bool
}

// isolatedVariable is set for the run inside the network namespace.
const isolatedVariable = "PINION_BENCH_ISOLATED"

func main() {
	var s settings
	flag.IntVar(&s.clusters, "clusters", 1000, "number of clusters, up to 20,000")
	flag.IntVar(&s.addOns, "addons", 1, "add-ons on each cluster, of which one is upgraded")
	flag.DurationVar(&s.idle, "idle", 10*time.Second, "how long to watch the settled fleet for writes")
	flag.StringVar(&s.binDir, "bin", "bin", "folder of Pinion's programs")
	flag.StringVar(&s.profiles, "profiles", "", "folder for CPU profiles of the hub and the API server, which slow them a little")
	flag.StringVar(&s.ocm.Bin, "ocm-bin", "", "absolute path of OCM's built programs, to compare with stock OCM")
	flag.StringVar(&s.ocm.Manifests, "ocm-manifests", "", "absolute path of the manifests folder in OCM's source")
	flag.BoolVar(&s.configs, "configs", false, "with OCM, also time a rollout that OCM delivers")
	flag.Parse()
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	code, err := 0, s.check()
	switch {
	case err != nil:
	case s.ocm.Bin == "":
		err = run(s)
	case os.Getenv(isolatedVariable) == "":
		code, err = ocmbed.Isolate(context.Background(), isolatedVariable+"=true")
	default:
		if err = ocmbed.RaiseLoopback(); err == nil {
			err = run(s)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		code = 1
	}
	os.Exit(code)
}

func (s settings) check() error {
	if s.ocm != (ocmbed.Source{}) && (!filepath.IsAbs(s.ocm.Bin) || !filepath.IsAbs(s.ocm.Manifests)) {
		return errors.New("to compare with OCM, give both its programs and its manifests, as absolute paths")
	}
	if s.clusters < 1 || s.clusters > 20_000 || s.addOns < 1 || s.clusters*s.addOns > 100_000 {
		return fmt.Errorf("cannot run %d clusters with %d add-ons: choose 1 to 20,000 clusters, and at most 100,000 pins", s.clusters, s.addOns)
	}
	return nil
}

func run(s settings) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Every wait ends, however wrong things go.
	ctx, cancel := context.WithTimeout(ctx, 12*time.Minute+4*s.idle+time.Duration(s.clusters*s.addOns)*3*time.Second)
	defer cancel()
	r, err := measure(ctx, s)
	if err == nil && s.ocm.Bin != "" {
		r.OCM, err = compare(ctx, s)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

var began = time.Now()

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0fs  %s\n", time.Since(began).Seconds(), fmt.Sprintf(format, args...))
}
