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

// apply takes a step. If that is a patch, it returns the claim as the patch left it.
func (c *Controller) apply(ctx context.Context, f lifetime.Facts, step lifetime.Step) (patched lifetime.Claim, err error) {
	key := keyOf(f.Claim)
	if step.Delete {
		c.overdue.add(key, f.Claim.Expires)
	}
	if !step.Revisit.IsZero() {
		c.records.AddAfter(key, time.Until(step.Revisit))
	}
	if !step.Patches() {
		return patched, nil
	}
	if step.Announce {
		if err := c.announce(ctx, f.Stored(), step.Record.Warnings); err != nil {
			return patched, fmt.Errorf("announce the deadline: %w", err)
		}
	}
	patched, err = claimpatch.For(f.Claim, f.Namespace.Identity, step).Apply(ctx, c.Core)
	if err != nil {
		return patched, fmt.Errorf("patch the claim: %w", err)
	}
	c.presumedSince.Delete(f.Claim.UID)
	c.overdue.retries.Forget(key)
	c.tell(f.Claim, step)
	return patched, nil
}

// announce warns of a claim's deadline. The Event is named after the date and the warning's number, so
// that two replicas make only one Event, and a date that comes back is announced again.
func (c *Controller) announce(ctx context.Context, claim lifetime.Claim, number int) error {
	because := "Its run is gone"
	if claim.ExpiredByHand() {
		because = "It seems to be unused and someone ran kubectl tether expire"
	}
	warning := fmt.Sprintf("%s, so this claim and its data will be deleted at %s.", because, claim.Expires.UTC().Format(time.RFC3339))
	// Most users do not have the plugin.
	remedy := fmt.Sprintf("To keep it: kubectl annotate pvc -n %s %s %s=%s --overwrite", claim.Namespace, claim.Name, ownerref.PolicyAnnotation, ownerref.Keep)
	event := newEvent(claim.Claim, corev1.EventTypeWarning, "Expiring", sentences(warning, claim.Signature.Sentence(), remedy))
	event.Name = fmt.Sprintf("%s-expiring-%s-%d-%d", install.Name, claim.UID, number, claim.Expires.Unix())
	_, err := c.events.send(ctx, event)
	return err
}

// sentences joins those that are not empty.
func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// tell counts, logs and records a step that has been taken.
func (c *Controller) tell(claim ownerref.Claim, step lifetime.Step) {
	log := c.logAbout(keyOf(claim))
	for _, wf := range step.Add {
		c.metrics.coOwners.Inc()
		log.Info("added an owner", zap.Stringer("workflow", wf))
		message := fmt.Sprintf("Workflow %s uses this claim, which now lives until its last owner is deleted", wf.Name)
		c.events.sendLater(newEvent(claim, corev1.EventTypeNormal, "OwnerAdded", message))
	}
	switch {
	case step.Release != "":
		c.metrics.releases.WithLabelValues(string(step.Release)).Inc()
		log.Info("released", zap.String("reason", string(step.Release)), zap.String("pod", step.Pod.Name), zap.String("by", step.By()))
		c.events.sendLater(newEvent(claim, corev1.EventTypeNormal, "Released", releaseMessage(claim, step.Change)))
	case step.Announce:
		log.Info("counting down", zap.Time("expires", claim.Expires))
	case step.Mistake != "":
		log.Warn("held", zap.String("mistake", step.Mistake))
		c.events.sendLater(newEvent(claim, corev1.EventTypeWarning, "Held", "The claim stays, with no deadline, until this is mended: "+step.Mistake))
	case step.Terms != nil && !claim.Held():
		log.Info("held")
		message := "The claim will now outlive its Workflow by the time that " + ownerref.KeepForAnnotation + " or " + ownerref.KeepFailedForAnnotation + " sets"
		c.events.sendLater(newEvent(claim, corev1.EventTypeNormal, "Held", message))
	}
}

func releaseMessage(claim ownerref.Claim, change ownerref.Change) string {
	message := fmt.Sprintf("%s: %s", change.Release, change.Release.Describe().Sentence)
	if by := change.By(); by != "" {
		message += " That is " + by + "."
	}
	if change.Invalid != "" {
		message += " The mistake: " + change.Invalid + "."
	}
	if others := claim.OtherOwners(); len(others) > 0 {
		return message + fmt.Sprintf(" It is left with an owner that pvc-tether did not add, %+.64q %+.253q, and will be deleted with that, perhaps sooner than its run.", others[0].Kind, others[0].Name)
	}
	return message + " The claim now stays until someone deletes it."
}
