package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Main is the body of a program that uses a cluster with pvc-tether installed.
// It stops the cluster when use returns or on a signal, and exits non-zero on an error.
func Main(use func(context.Context, *Cluster) error) {
	if err := run(use); err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func run(use func(context.Context, *Cluster) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	c, err := Start(ctx, Options{Progress: os.Stdout})
	if err != nil {
		return err
	}
	defer c.Stop()
	if err := c.Install(ctx); err != nil {
		return err
	}
	return use(ctx, c)
}
