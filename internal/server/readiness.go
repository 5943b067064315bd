package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/version"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func (s *server) ready() error {
	switch {
	case s.draining.Load():
		return errors.New("shutting down")
	case !s.needed.Load() && !s.synced.Load():
		return s.whyNotSynced()
	default:
		return s.certs.Ready()
	}
}

func (s *server) whyNotSynced() error {
	if stalls := s.stalls.String(); stalls != "" {
		return errors.New("filling its caches, and cannot read " + stalls)
	}
	return errors.New("filling its caches")
}

// answerCanary tells kubectl tether doctor which server this is, and what it cannot read.
func (s *server) answerCanary() map[string]string {
	return map[string]string{ownerref.CanaryAnnotation: version.String(), install.StallsAnnotation: s.stalls.String()}
}

// stepInIfAlone lets this replica serve before its caches are full, as admission can, when no other is ready.
// Otherwise it waits for them, so that a rollout does not stop the old controllers before a new one runs.
func (s *server) stepInIfAlone(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		pods, err := s.client.CoreV1().Pods(s.namespace).List(ctx, metav1.ListOptions{LabelSelector: install.Selector})
		if err != nil {
			s.log.Warn("cannot tell whether another replica is ready", zap.Error(err))
		}
		s.needed.Store(err == nil && !slices.ContainsFunc(pods.Items, isServing))
		return s.needed.Load() || s.synced.Load(), nil
	})
}

func isServing(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
