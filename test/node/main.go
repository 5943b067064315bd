// Command node boots a real node in an emulated guest, joins it to a sandbox's control plane,
// and runs the test program in its arguments on that cluster. "make test-node" starts it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

func main() {
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func run(test string, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := makeNetwork(ctx); err != nil {
		return err
	}
	c, err := sandbox.Start(ctx, sandbox.Options{RealNodeAddress: hostAddress, Progress: os.Stdout})
	if err != nil {
		return err
	}
	defer c.Stop()
	if err := bootGuest(ctx, c); err != nil {
		return err
	}
	if err := startProvisioner(ctx, c); err != nil {
		return err
	}
	// Ctrl-C kills the test. It need not tidy a cluster that is about to go.
	return runAloud(ctx, test, append(args, "-cluster="+c.Kubeconfig)...)
}

func startProvisioner(ctx context.Context, c *sandbox.Cluster) error {
	if _, err := c.Kubectl(ctx, "apply", "-f", "test/node/storage.yaml"); err != nil {
		return err
	}
	// The helper must write to the guest's disk as root, and the provisioner calls any securityContext unsafe.
	_, err := c.Spawn(nil, os.Getenv("LOCAL_PATH"), "start", "--kubeconfig="+c.Kubeconfig,
		"--namespace=default", "--service-account-name=default", "--helper-image=busybox:sandbox", "--allow-unsafe-helper-pod-template")
	return err
}

// runAloud runs a program with our environment and our output.
func runAloud(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}
