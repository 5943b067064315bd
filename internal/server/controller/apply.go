package controller

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func (c *Controller) apply(ctx context.Context, u ownerref.Usage, change ownerref.Change) error {
	claim := u.Claim
	key := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
	switch {
	case !change.Revisit.IsZero():
		c.queue.AddAfter(key, time.Until(change.Revisit))
		return nil
	case !change.Needed():
		return nil
	// A replica that is out of touch may still save a claim. It leaves records and countdowns to one that sees more.
	case claim.Held() && change.Release == "" && len(change.Add) == 0 && !c.cache.Fresh():
		c.queue.AddAfter(key, time.Second)
		return nil
	case change.Delete:
		c.overdue.add(key)
		return nil
	}
	if err := claimpatch.For(claim, u.Namespace.Identity, change).Apply(ctx, c.core); err != nil {
		return fmt.Errorf("patch the claim: %w", err)
	}
	c.announce(u, change)
	return nil
}

// announce counts, logs and records a change that has been made.
func (c *Controller) announce(u ownerref.Usage, change ownerref.Change) {
	claim := u.Claim
	log := c.log.With(zap.String("namespace", claim.Namespace), zap.String("claim", claim.Name))
	for _, wf := range change.Add {
		c.metrics.coOwners.Inc()
		log.Info("added an owner", zap.Stringer("workflow", wf))
		c.events.emit(claim, corev1.EventTypeNormal, "OwnerAdded", fmt.Sprintf("Workflow %s uses this claim, which now lives until its last owner is deleted", wf.Name))
	}
	switch {
	case change.Release != "":
		c.metrics.releases.WithLabelValues(string(change.Release)).Inc()
		log.Info("released", zap.String("reason", string(change.Release)), zap.String("pod", change.Pod.Name), zap.String("by", change.By()))
		c.events.emit(claim, corev1.EventTypeNormal, "Released", releaseMessage(claim, change))
	case !change.Expires.IsZero():
		log.Info("counting down", zap.Time("expires", change.Expires))
		because := "Its run is gone"
		if claim.ExpiredByHand() {
			because = "It seems to be unused and someone ran kubectl tether expire"
		}
		c.events.emit(claim, corev1.EventTypeWarning, "Expiring", fmt.Sprintf("%s, so this claim and its data will be deleted at %s. To keep it: kubectl tether keep -n %s %s",
			because, change.Expires.UTC().Format(time.RFC3339), claim.Namespace, claim.Name))
	case change.Terms != nil && !claim.Held():
		log.Info("held")
		kind, message := corev1.EventTypeNormal, "The claim will now outlive its Workflow by the time that "+ownerref.KeepForAnnotation+" or "+ownerref.KeepFailedForAnnotation+" sets"
		if problem := change.Terms.Retention(claim).Problem(); problem != "" {
			kind, message = corev1.EventTypeWarning, "The claim is held with no deadline until this is mended: "+problem
		}
		c.events.emit(claim, kind, "Held", message)
	}
}

func releaseMessage(claim ownerref.Claim, change ownerref.Change) string {
	message := fmt.Sprintf("%s: %s", change.Release, change.Release.Describe().Sentence)
	if by := change.By(); by != "" {
		message += " That is " + by + "."
	}
	if others := claim.OtherOwners(); len(others) > 0 {
		return message + fmt.Sprintf(" It is left with an owner that pvc-tether did not add, %+.64q %+.253q, and will be deleted with that, perhaps sooner than its run.", others[0].Kind, others[0].Name)
	}
	return message + " The claim now stays until someone deletes it."
}
