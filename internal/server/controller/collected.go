package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// reporters are few, so that a wave of deletions leaves the API server to the releases.
const reporters = 2

// cause is why a tethered or expiring claim was deleted.
type cause string

const (
	runDeleted cause = "run-deleted"
	keptFor    cause = "keep-for"
	expired    cause = "expired"
	byHand     cause = "by-hand"
	unknown    cause = "unknown"
)

var causeSentences = map[cause]string{
	runDeleted: "Kubernetes deleted it with its run's Workflow, which a time limit, a schedule or a person had deleted.",
	keptFor:    "Its run had been deleted, and its time under " + ownerref.KeepForAnnotation + " had run out.",
	expired:    "The deadline that kubectl tether expire gave it had passed.",
	byHand:     "It was not due yet: a person or a program deleted it, or its namespace.",
	unknown:    "It was deleted, and pvc-tether could not read whether its run had been.",
}

// deletion is a claim's last state, and when that was seen.
type deletion struct {
	claim *ownerref.Claim
	at    time.Time
}

// reportNext tells of one deleted claim. Every replica counts it. The Event's name lets only one record and log it.
func (c *Controller) reportNext(ctx context.Context) bool {
	d, shutDown := c.deleted.Get()
	if shutDown || ctx.Err() != nil {
		return false
	}
	defer c.deleted.Done(d)
	claim := *d.claim

	var why cause
	var retained bool
	causeErr := persist(ctx, func(ctx context.Context) (err error) { why, err = c.causeOf(ctx, d); return err })
	volumeErr := persist(ctx, func(ctx context.Context) (err error) { retained, err = c.live.Retained(ctx, claim.Volume); return err })
	c.metrics.collected.WithLabelValues(string(why)).Inc()
	// A claim that was never bound had no disk to pay for.
	if claim.Volume != "" && !retained && volumeErr == nil {
		c.metrics.collectedBytes.WithLabelValues(string(why)).Add(float64(claim.Bytes))
	}

	event := newEvent(claim, corev1.EventTypeNormal, install.CollectedEvent, collectedMessage(claim, why, retained))
	event.Name = install.Name + "-collected-" + string(claim.UID)
	eventErr := persist(ctx, func(ctx context.Context) error { return c.events.create(ctx, event) })
	if apierrors.HasStatusCause(eventErr, corev1.NamespaceTerminatingCause) {
		eventErr = nil
	}
	if !apierrors.IsAlreadyExists(eventErr) {
		c.log.Info("collected", zap.String("namespace", claim.Namespace), zap.String("claim", claim.Name), zap.Strings("runs", runsOf(claim)), zap.Int64("bytes", claim.Bytes),
			zap.String("cause", string(why)), zap.String("volume", claim.Volume), zap.Bool("retained", retained), zap.Error(errors.Join(causeErr, volumeErr, eventErr)))
	}
	return true
}

// persist repeats a request for about 15 s, unless the API server refuses it for good.
func persist(ctx context.Context, request func(context.Context) error) error {
	return retry.OnError(wait.Backoff{Duration: time.Second, Factor: 2, Steps: 5}, func(err error) bool {
		return ctx.Err() == nil && !apierrors.IsForbidden(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err)
	}, func() error {
		attempt, cancel := context.WithTimeout(ctx, reconcileTimeout)
		defer cancel()
		return request(attempt)
	})
}

func (c *Controller) causeOf(ctx context.Context, d deletion) (cause, error) {
	claim := *d.claim
	// The replica that deletes a claim may have a clock that is ahead of this one's.
	const skew = time.Second
	switch due := claim.Reason == ownerref.Expiring && !claim.Expires.IsZero() && d.at.Add(skew).After(claim.Expires); {
	case due && claim.ExpiredByHand():
		return expired, nil
	case due:
		return keptFor, nil
	case claim.Held():
		return byHand, nil
	}
	// The claim's deletion can reach us before its Workflow's does.
	cached := c.cache.UsageOf(claim).Workflows
	for _, run := range claim.Tethers() {
		if cached[run.UID] == nil {
			continue
		}
		if lives, err := c.live.WorkflowLives(ctx, claim.Namespace, run); err != nil {
			return unknown, err
		} else if lives {
			return byHand, nil
		}
	}
	return runDeleted, nil
}

// runsOf names the run that made the claim, and the first few others that owned it to the end.
func runsOf(claim ownerref.Claim) []string {
	const most = 3
	runs := []string{}
	for _, run := range append([]ownerref.Identity{claim.Creator}, claim.Tethers()...) {
		if name := fmt.Sprintf("%.253s", run.Name); run.Known() && len(runs) < most && !slices.Contains(runs, name) {
			runs = append(runs, name)
		}
	}
	return runs
}

func collectedMessage(claim ownerref.Claim, why cause, retained bool) string {
	run := "no known run"
	if runs := runsOf(claim); len(runs) > 0 {
		// A tenant can write any text as a run's name.
		run = fmt.Sprintf("run %+q", strings.Join(runs, ", "))
	}
	message := fmt.Sprintf("%s: %s It had %s, and belonged to %s.", why, causeSentences[why], resource.NewQuantity(claim.Bytes, resource.BinarySI), run)
	if retained {
		message += fmt.Sprintf(" Its disk stays, and is billed, as the Retain volume %+q, which an administrator can attach to a new claim.", claim.Volume)
	}
	return message
}
