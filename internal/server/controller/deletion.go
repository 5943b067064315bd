package controller

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
)

// deleteNext gives one namespace its turn.
func (c *Controller) deleteNext(ctx context.Context) bool {
	namespace, shutDown := c.overdue.namespaces.Get()
	if shutDown {
		return false
	}
	defer c.overdue.namespaces.Done(namespace)

	batch, reading, err := c.nextBatch(ctx, namespace)
	if err != nil {
		// A missing right lasts, and the watches notice only when they are renewed.
		if apierrors.IsForbidden(err) {
			c.duty.interrupt()
		}
		c.retryDeletions(ctx, err, c.overdue.take(namespace, time.Now(), math.MaxInt)...)
	}
	for _, key := range batch {
		if err := c.deleteIfUnwanted(ctx, key, reading); err != nil {
			c.retryDeletions(ctx, err, key)
		}
	}
	return true
}

// nextBatch takes some overdue claims, and a survey that began after their deadlines.
func (c *Controller) nextBatch(ctx context.Context, namespace string) (batch []types.NamespacedName, reading *survey, err error) {
	defer recoverInto(&err)
	reading = c.surveys.get(namespace)
	if reading != nil && c.Cache.UnbrokenSince(reading.began) {
		batch = c.overdue.take(namespace, reading.began, batchSize)
	}
	if len(batch) > 0 || c.overdue.countIn(namespace) == 0 {
		return batch, reading, nil
	}
	if !c.Cache.Fresh() {
		// No survey would serve. Each claim comes back by itself when the caches do.
		for _, key := range c.overdue.take(namespace, time.Now(), math.MaxInt) {
			c.urgent.Add(key)
		}
		return nil, nil, nil
	}
	reading, err = c.surveys.read(ctx, c.Live, namespace)
	if err != nil {
		return nil, nil, err
	}
	return c.overdue.take(namespace, reading.began, batchSize), reading, nil
}

// deleteIfUnwanted deletes a claim only if the survey and the caches both allow it. The
// preconditions make sure that the claim itself is as they were shown it.
func (c *Controller) deleteIfUnwanted(ctx context.Context, key types.NamespacedName, reading *survey) (err error) {
	defer recoverInto(&err)
	// The other replica deletes half of a wave, and those claims must not use up this one's pace.
	if c.stillDue(key, reading) != nil {
		if err := c.overdue.pace.Wait(ctx); err != nil {
			return err
		}
	}
	claim := c.stillDue(key, reading)
	if claim == nil {
		// Not at once: a live read may have put it in line, and the caches be slow to agree.
		c.urgent.AddAfter(key, time.Second)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if surveyed := reading.Around(*claim); !c.lifeOf(surveyed).Next.Delete {
		return c.actOnSurvey(ctx, surveyed, reading)
	}

	preconditions := &metav1.Preconditions{UID: &claim.UID, ResourceVersion: &claim.ResourceVersion}
	err = c.Core.PersistentVolumeClaims(key.Namespace).Delete(ctx, key.Name, metav1.DeleteOptions{Preconditions: preconditions})
	switch {
	case err == nil:
		c.metrics.expired.Inc()
		c.logAbout(key).Info("deleted an expired claim", zap.Time("expires", claim.Expires))
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		// The claim has changed or gone, and the watch will bring it back if there is more to do.
	default:
		return fmt.Errorf("delete %s: %w", key.Name, err)
	}
	c.overdue.retries.Forget(key)
	return nil
}

// stillDue returns the cached claim if all that has come since the survey began leaves it due.
func (c *Controller) stillDue(key types.NamespacedName, reading *survey) *lifetime.Claim {
	claim := c.Cache.Claim(key)
	if claim == nil || claim.Terminating {
		c.overdue.retries.Forget(key)
		return nil
	}
	covered := !claim.Expires.After(reading.began) && c.Cache.UnbrokenSince(reading.began)
	if !covered || c.notes.get(key) != nil || !c.lifeOf(c.Cache.Around(*claim)).Next.Delete {
		return nil
	}
	return claim
}

// actOnSurvey is for a claim that the survey spares and the caches do not. Either the caches are behind, or the survey is.
func (c *Controller) actOnSurvey(ctx context.Context, surveyed lifetime.Facts, reading *survey) error {
	key := keyOf(surveyed.Claim)
	c.surveys.drop(key.Namespace, reading.began)
	err := (&turn{Controller: c, key: key, mayRewrite: true}).settle(ctx, surveyed)
	c.urgent.AddAfter(key, c.overdue.retries.When(key))
	if apierrors.IsConflict(err) || errors.Is(err, errPostponed) || errors.Is(err, errWatchIsBehind) {
		return nil
	}
	return err
}

func (c *Controller) retryDeletions(ctx context.Context, err error, keys ...types.NamespacedName) {
	if ctx.Err() != nil || len(keys) == 0 {
		return
	}
	c.metrics.errors.Inc()
	c.Log.Error("cannot delete expired claims; will retry", zap.String("namespace", keys[0].Namespace), zap.Error(err))
	for _, key := range keys {
		c.urgent.AddAfter(key, c.overdue.retries.When(key))
	}
}
