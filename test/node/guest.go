package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/proc"
)

// kernelOptions turn off what is slow under emulation. panic=-1 ends QEMU when the guest's first process fails.
const kernelOptions = "console=ttyS0 quiet panic=-1 " +
	"tsc=reliable highres=off mitigations=off init_on_alloc=0 norandmaps audit=0 preempt=none nowatchdog apparmor=0"

// bootGuest returns once the node takes pods. The guest's console is in the sandbox's directory.
func bootGuest(ctx context.Context, c *sandbox.Cluster) error {
	fmt.Println("==> Booting the guest (about 2 minutes); its console is", filepath.Join(c.Dir, "unpacked.sh.log"))
	if err := runAloud(ctx, "test/node/make-disk.sh", c.Dir); err != nil {
		return err
	}
	firmware := filepath.Join(os.Getenv("GUEST"), "host/usr/share")
	qemu, err := c.Spawn([]string{"GUEST=" + os.Getenv("GUEST")}, "test/node/unpacked.sh", "usr/bin/qemu-system-x86_64",
		"-L", filepath.Join(firmware, "qemu"), "-L", filepath.Join(firmware, "seabios"),
		"-accel", "tcg", "-cpu", "qemu64", "-smp", "1", "-m", "3G",
		"-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-kernel", filepath.Join(c.Dir, "kernel"), "-initrd", filepath.Join(c.Dir, "initrd"), "-append", kernelOptions,
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+filepath.Join(c.Dir, "disk"),
		"-netdev", "tap,id=net,script=no,downscript=no,ifname="+tapDevice, "-device", "virtio-net-pci,netdev=net,romfile=")
	if err != nil {
		return err
	}
	return awaitNode(ctx, c, qemu)
}

func awaitNode(ctx context.Context, c *sandbox.Cluster, qemu *proc.Process) error {
	return sandbox.UntilUp(ctx, qemu, func() error {
		node, err := c.Kube.CoreV1().Nodes().Get(ctx, "guest", metav1.GetOptions{})
		if err != nil {
			return err
		}
		// A new node is tainted until it is ready.
		if len(node.Spec.Taints) > 0 {
			return fmt.Errorf("the node is not ready: %+v", node.Status.Conditions)
		}
		return nil
	})
}
