package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var (
	// errPostponed means that the claim has been queued for later, and its note is still needed.
	errPostponed = errors.New("postponed")
	// errPartlyCached means that the cache lacks the claim, or holds only part of it.
	errPartlyCached = errors.New("the claim must be read live")
)

// turn is one worker's look at one claim.
type turn struct {
	*Controller
	key types.NamespacedName
	// wishes are the claim's note, and then any release that this turn finds due.
	wishes note
}

// reconcile acts on the cached claim first. The patch carries that claim's
// resourceVersion, so if the cache is behind it fails, and the claim is read live.
func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) (err error) {
	defer recoverInto(&err)
	t := &turn{Controller: c, key: key}
	noted := c.notes.get(key)
	if noted != nil {
		t.wishes = *noted
	}
	claim := c.Cache.Claim(key)
	if claim == nil && noted == nil {
		return nil
	}
	if claim == nil {
		claim = &lifetime.Claim{Claim: ownerref.Claim{Identity: ownerref.Identity{Name: key.Name, UID: noted.claim}}}
	}

	err = t.settle(ctx, c.Cache.Around(*claim))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || errors.Is(err, errPartlyCached) {
		claim, err = c.Live.Claim(ctx, key.Namespace, claim.Identity)
		if claim != nil {
			err = t.settle(ctx, c.Cache.Around(*claim))
		}
	}
	if errors.Is(err, errPostponed) {
		return nil
	}
	if err != nil {
		return err
	}
	t.reportIfLost(claim)
	c.notes.forget(key, noted)
	return nil
}

// settle takes the action that a claim needs.
func (t *turn) settle(ctx context.Context, f lifetime.Facts) error {
	if f.Claim.ResourceVersion == "" {
		return errPartlyCached
	}
	action, err := t.choose(ctx, &f)
	if err != nil {
		return err
	}
	if entry := t.Log.Check(zap.DebugLevel, "review"); entry != nil {
		entry.Write(zap.String("namespace", t.key.Namespace), zap.String("claim", t.key.Name),
			zap.Reflect("facts", f), zap.String("action", fmt.Sprintf("%T", action)), zap.Reflect("change", action))
	}
	if release, ok := action.(lifetime.Release); ok {
		t.wishes = note{claim: f.Claim.UID, release: release.Verdict}
	}
	patched, err := t.apply(ctx, f, action)
	if err != nil {
		return err
	}

	switch action.(type) {
	case lifetime.AddOwners:
		// That has recorded no step's settings, so the note needs another turn.
		if len(t.wishes.deletedSteps) > 0 {
			t.queue.Add(t.key)
			return errPostponed
		}
	case lifetime.Schedule:
		// A new deadline may be only seconds away, so its warning cannot wait for another turn.
		f = f.With(patched)
		if warn, ok := t.lifeOf(f).Next.(lifetime.Warn); ok {
			_, err = t.apply(ctx, f, warn)
		}
	}
	return err
}

func (t *turn) choose(ctx context.Context, f *lifetime.Facts) (lifetime.Action, error) {
	if t.wishes.claim == f.Claim.UID && f.Claim.Watched() {
		if t.wishes.release.Needed() {
			return lifetime.Release{Verdict: t.wishes.release}, nil
		}
		f.Pods = slices.AppendSeq(f.Pods, maps.Values(t.wishes.deletedSteps))
	}
	return t.confirmedAction(ctx, f)
}

// reportIfLost is given the claim as it is now, or nil.
func (t *turn) reportIfLost(claim *lifetime.Claim) {
	wanted := t.wishes.claim
	deleted := claim == nil || claim.UID != wanted || (claim.Terminating && len(claim.Tethers()) > 0)
	_, counted := t.lost.Get(wanted)
	if !t.wishes.release.Needed() || !deleted || counted {
		return
	}
	t.lost.Set(wanted, true, 10*time.Minute)
	t.metrics.lost.Inc()
	t.logAbout(t.key).Warn("a claim was deleted although a release was due", zap.String("reason", string(t.wishes.release.Release)))
}

// recoverInto turns a panic into an error. Admission runs in the same process, so a bug that one claim sets off must not end it.
func recoverInto(err *error) {
	if recovered := recover(); recovered != nil {
		*err = fmt.Errorf("panic: %v\n%s", recovered, debug.Stack())
	}
}
