// Package process starts the hub and the agent.
//
// It guarantees that an interrupt or SIGTERM ends a program's context, that an
// error gives the exit status 1, and that at no verbosity does the log hold a
// request's body or anything that Helm prints: either may have secrets in it.
package process

import (
	"context"
	"fmt"
	"io"
	stdlog "log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/internal/buildinfo"
)

// Main runs a program until it ends or is told to, and exits.
func Main(command *cobra.Command) {
	var verbosity int
	command.Flags().IntVarP(&verbosity, "verbosity", "v", 0, "log more; up to 4")
	command.Version = buildinfo.Version
	command.Args, command.SilenceUsage = cobra.NoArgs, true
	command.PreRun = func(command *cobra.Command, _ []string) {
		// Above 4, client-go logs request bodies, and so Secrets.
		level := slog.Level(-min(verbosity, 4))
		logger := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
		log.SetLogger(logger)
		klog.SetLogger(logger)
		// Helm prints values, which may be secret, through the default loggers.
		slog.SetDefault(slog.New(slog.DiscardHandler))
		stdlog.SetOutput(io.Discard)
		command.SetContext(logr.NewContext(command.Context(), logger))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

// Config loads a kubeconfig, or the pod's own credentials if path is empty. The
// API server's own flow control does the rate limiting.
func Config(path, userAgent string) (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	if path != "" {
		config, err = clientcmd.BuildConfigFromFlags("", path)
	}
	if err != nil {
		return nil, fmt.Errorf("load credentials (outside a cluster, give a kubeconfig): %w", err)
	}
	config.QPS, config.UserAgent = -1, userAgent
	return config, nil
}
