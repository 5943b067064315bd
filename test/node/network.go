package main

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// The files under guest/ have these addresses too.
const (
	hostAddress  = "10.77.0.1"
	guestAddress = "10.77.0.2"
	podRange     = "10.244.0.0/24"
	tapDevice    = "tap0"
)

// makeNetwork links this network namespace to the guest, and to nothing else.
func makeNetwork(ctx context.Context) error {
	if err := requireNewNamespace(); err != nil {
		return err
	}
	busybox := filepath.Join(os.Getenv("GUEST"), "guest/bin/busybox")
	for _, command := range [][]string{
		{"ip", "link", "set", "lo", "up"},
		{"tunctl", "-t", tapDevice},
		{"ip", "address", "add", hostAddress + "/24", "dev", tapDevice},
		{"ip", "link", "set", tapDevice, "up"},
		{"ip", "route", "add", podRange, "via", guestAddress},
		{"ip", "route", "add", sandbox.RealServiceRange, "via", guestAddress},
	} {
		if err := runAloud(ctx, busybox, command...); err != nil {
			return err
		}
	}
	return nil
}

// requireNewNamespace guards the machine's own network. Only a new namespace has no address at all.
func requireNewNamespace() error {
	addresses, err := net.InterfaceAddrs()
	if len(addresses) > 0 {
		return errors.New(`this is not a new network namespace; run "make test-node"`)
	}
	return err
}
