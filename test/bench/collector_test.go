package bench

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// timeCollection is how long the garbage collector takes to delete an object that has nothing to do with claims.
func timeCollection(tn *harness.Tenant) (time.Duration, error) {
	ctx, c := tn.T.Context(), tn.Cluster.Client
	orphan := &corev1.ConfigMap{ObjectMeta: fixture.Meta("orphan-")}
	orphan.Namespace = tn.Name
	orphan.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: "absent"}}
	if err := c.Create(ctx, orphan); err != nil {
		return 0, err
	}
	start := time.Now()
	err := sandbox.Until(ctx, func() error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(orphan), orphan); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("the garbage collector has not deleted %s", orphan.Name)
	})
	return time.Since(start), err
}

// probeCollector calls timeCollection until stop, and seldom enough to add little to the collector's work.
func probeCollector(tn *harness.Tenant) (stop func() []time.Duration) {
	ctx, cancel := context.WithCancel(tn.T.Context())
	var delays []time.Duration
	var probing errgroup.Group
	probing.Go(func() error {
		for tick := time.Tick(3 * time.Second); ctx.Err() == nil; <-tick {
			delay, err := timeCollection(tn)
			if err != nil {
				return err
			}
			delays = append(delays, delay)
		}
		return nil
	})
	return func() []time.Duration {
		cancel()
		harness.Must(tn.T, probing.Wait())
		return delays
	}
}
