// Package cluster is the acceptance test. It runs on any cluster that has Argo, with real pods and real files.
package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/test/cluster/site"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

var (
	kubeconfig = flag.String("cluster", "", "the kubeconfig of the cluster to test on")
	image      = flag.String("image", "", "pvc-tether's image")
	stepImage  = flag.String("step-image", "", "the image of the steps")

	cluster *site.Site
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if *kubeconfig == "" || *image == "" || *stepImage == "" {
		return errors.New(`no cluster is used by default; run "make test-cluster KUBECONFIG=FILE IMAGE=NAME"`)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Ctrl-C also ends a "| tee", and our next line of output must not end the clean-up.
	signal.Ignore(syscall.SIGPIPE)
	if cluster, err = site.Open(ctx, *kubeconfig, *image); err != nil {
		return err
	}

	finished := make(chan error, 1)
	go func() { finished <- installAndTest(ctx, m) }()
	select {
	case err = <-finished:
	case <-ctx.Done():
		err = errors.New("interrupted")
	}
	fmt.Println("==> Removing all that the test made")
	return errors.Join(err, cluster.Remove(context.Background()))
}

func installAndTest(ctx context.Context, m *testing.M) error {
	fmt.Printf("==> Installing %s on %s\n", *image, cluster.Config.Host)
	if err := cluster.Install(ctx); err != nil {
		return err
	}
	if err := awaitRollout(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("some tests failed")
	}
	return nil
}

// awaitRollout also waits for the old pods to go, since a claim could be missed as they stop.
func awaitRollout(ctx context.Context) error {
	_, err := cluster.Kubectl(ctx, "rollout", "status", "-n", install.Namespace, "deployment/"+install.Name, "--timeout="+sandbox.Patience().String())
	if err != nil {
		pods, _ := cluster.Kubectl(ctx, "describe", "pods", "-n", install.Namespace)
		return fmt.Errorf("%w\n%s", err, pods)
	}
	return sandbox.Until(ctx, func() error {
		var pods corev1.PodList
		if err := cluster.Client.List(ctx, &pods, client.InNamespace(install.Namespace)); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp != nil {
				return fmt.Errorf("%s is still stopping", pod.Name)
			}
		}
		return nil
	})
}

// newTenant gives the test a namespace of its own that pvc-tether answers for.
func newTenant(t *testing.T) *harness.Tenant {
	t.Helper()
	name, err := cluster.NewNamespace(t.Context())
	harness.Must(t, err)
	harness.Eventually(t, func() error { return cluster.CanaryIn(t.Context(), name) })
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := cluster.Kubectl(context.Background(), "get", "workflows,pods,pvc,events", "-n", name)
			t.Log(state)
		}
	})
	return &harness.Tenant{T: t, Cluster: cluster.Cluster, Name: name}
}
