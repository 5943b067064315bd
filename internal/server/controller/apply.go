package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// apply takes an action, and returns the claim as that leaves it. One that removes the claim only joins the line.
func (c *Controller) apply(ctx context.Context, f lifetime.Facts, action lifetime.Action) (lifetime.Claim, error) {
	key := keyOf(f.Claim)
	switch action := action.(type) {
	case lifetime.Wait:
		if !action.Until.IsZero() {
			c.queue.AddAfter(key, time.Until(action.Until))
		}
		return f.Whole(), nil
	case lifetime.WarnOfPods:
		return f.Whole(), c.warnOfPods(ctx, f.Claim, action.Pods)
	case lifetime.LetGo, lifetime.Delete, lifetime.Unprotect:
		since := time.Now()
		if c.line.retries.NumRequeues(key) > 0 {
			// It was in line before, so the survey that served it then may serve again.
			since = time.Time{}
		}
		c.line.join(key, placeFor(f.Whole(), action, since))
		return f.Whole(), nil
	case lifetime.Warn:
		if err := c.announce(ctx, f.Whole(), action.Record.Warnings); err != nil {
			return lifetime.Claim{}, fmt.Errorf("announce the deadline: %w", err)
		}
	}

	patched, err := c.patch(ctx, f, action)
	if err != nil {
		return patched, err
	}
	c.line.retries.Forget(key)
	c.tell(f.Whole(), patched, action)
	return patched, nil
}

func (c *Controller) patch(ctx context.Context, f lifetime.Facts, action lifetime.Action) (lifetime.Claim, error) {
	f.Now = time.Now()
	patched, err := claimpatch.Patch{Before: f.Whole(), After: action.Apply(f)}.Apply(ctx, c.Core)
	if err != nil {
		return patched, fmt.Errorf("patch the claim: %w", err)
	}
	return patched, nil
}

// announce warns of a claim's deadline. The Event is named after the date and the warning's number, so
// that two replicas make only one Event, and a date that comes back is announced again.
func (c *Controller) announce(ctx context.Context, claim lifetime.Claim, number int) error {
	because := "Its run is gone"
	switch {
	case claim.IsExpiredByHand():
		because = "A person has given it a deadline"
	case claim.CountsFromAFinish():
		because = "Its run has finished"
	}
	warning := fmt.Sprintf("%s, so this claim and its data will be deleted at %s.", because, claim.Expires.UTC().Format(time.RFC3339))
	// Most users do not have the plugin.
	remedy := "To keep it: " + claim.KeepCommand()
	event := newEvent(claim.Claim, corev1.EventTypeWarning, "Expiring", sentences(warning, claim.Signature.Sentence(), remedy))
	event.Name = fmt.Sprintf("%s-expiring-%s-%d-%d", install.Name, claim.UID, number, claim.Expires.Unix())
	_, err := c.events.send(ctx, event)
	return err
}

// warnOfPods names its Event after the claim, so that the replicas and their later looks make only one.
func (c *Controller) warnOfPods(ctx context.Context, claim ownerref.Claim, pods []string) error {
	const most = 10
	names := strings.Join(pods[:min(len(pods), most)], " ")
	message := fmt.Sprintf("This claim has been deleted, but stays until the finished pods that name it are deleted too. If you need neither their logs nor the claim's data: kubectl delete pod -n %s %s", claim.Namespace, names)
	if len(pods) > most {
		message += fmt.Sprintf(" # and %d more", len(pods)-most)
	}
	event := newEvent(claim, corev1.EventTypeWarning, "WaitingForPods", message)
	event.Name = install.Name + "-pinned-" + string(claim.UID)
	_, err := c.events.send(ctx, event)
	return err
}

// sentences joins those that are not empty.
func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// tell counts, logs and records an action that has been taken.
func (c *Controller) tell(before, after lifetime.Claim, action lifetime.Action) {
	claim := before.Claim
	log := c.logAbout(keyOf(claim))
	if before.IsLetGo() && after.Held() {
		log.Warn("took back the hold of a claim that the garbage collector had yet to delete")
	}
	switch action := action.(type) {
	case lifetime.AddOwners:
		for _, wf := range action.Runs {
			c.metrics.coOwners.Inc()
			log.Info("added an owner", zap.Stringer("workflow", wf))
			message := fmt.Sprintf("Workflow %s uses this claim, which now lives until its last owner is deleted", wf.Name)
			c.events.sendLater(newEvent(claim, corev1.EventTypeNormal, "OwnerAdded", message))
		}
	case lifetime.Release:
		c.metrics.releases.WithLabelValues(string(action.Release)).Inc()
		log.Info("released", zap.String("reason", string(action.Release)), zap.String("pod", action.Pod.Name), zap.String("by", action.By()))
		c.events.sendLater(newEvent(claim, corev1.EventTypeNormal, "Released", releaseMessage(claim, action.Verdict)))
	case lifetime.Warn:
		log.Info("counting down", zap.Time("expires", before.Expires))
	case lifetime.Hold:
		log.Info("added the hold")
	case lifetime.Remember:
		if action.Mistake != "" {
			log.Warn("held", zap.String("mistake", action.Mistake))
			c.events.sendLater(newEvent(claim, corev1.EventTypeWarning, "Held", "The claim stays, with no deadline, until this is mended: "+action.Mistake))
		}
	}
}

func releaseMessage(claim ownerref.Claim, verdict ownerref.Verdict) string {
	message := fmt.Sprintf("%s: %s", verdict.Release, verdict.Release.Describe().Sentence)
	if by := verdict.By(); by != "" {
		message += " That is " + by + "."
	}
	if verdict.Invalid != "" {
		message += " The mistake: " + verdict.Invalid + "."
	}
	if others := claim.OtherOwners(); len(others) > 0 {
		return message + fmt.Sprintf(" It is left with an owner that pvc-tether did not add, %+.64q %+.253q, and will be deleted with that, perhaps sooner than its run.", others[0].Kind, others[0].Name)
	}
	return message + " The claim now stays until someone deletes it."
}
