package server

import (
	"context"
	"crypto/rand"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/server/controller"
)

// The timings of Kubernetes' own controllers, with a quicker retry for a short gap between leaders.
const leaseDuration, renewDeadline, retryPeriod = 15 * time.Second, 10 * time.Second, time.Second

// lead runs the controller whenever this replica holds the lease, until ctx
// ends. Two leaders at once would be harmless, as every patch has a precondition.
func (s *server) lead(ctx context.Context, reviewer *controller.Controller) {
	// A replica that cannot see the cluster must not keep the lease from one that can.
	if !toolscache.WaitForCacheSync(ctx.Done(), s.cache.Synced) {
		return
	}
	s.log.Info("caches synced")
	// The name only helps a reader of the Lease; the random part makes it unique.
	host, _ := os.Hostname()
	var term sync.Mutex
	config := leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: s.namespace, Name: install.Name},
			Client:     s.client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()},
		},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStoppedLeading: func() {},
			OnStartedLeading: func(ctx context.Context) {
				// The last term's workers may still be stopping.
				term.Lock()
				defer term.Unlock()
				s.leading.Store(true)
				defer s.leading.Store(false)
				if err := reviewer.Run(ctx); err != nil {
					s.log.Error("the controller stopped", zap.Error(err))
				}
			},
		},
	}
	for ctx.Err() == nil {
		leaderelection.RunOrDie(ctx, config)
	}
}
