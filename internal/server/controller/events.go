package controller

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// emit only logs a failure: the change is made, and the claim's annotation records it.
func (c *Controller) emit(ctx context.Context, log *zap.Logger, claim ownerref.Claim, reason, message string) {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: install.Name + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		Source:         corev1.EventSource{Component: install.Name},
		Type:           corev1.EventTypeNormal,
		Reason:         reason,
		Message:        message,
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	if _, err := c.core.Events(claim.Namespace).Create(ctx, event, metav1.CreateOptions{}); err != nil {
		log.Warn("cannot record an Event", zap.Error(err))
	}
}

func releaseMessage(change ownerref.Change) string {
	message := fmt.Sprintf("%s: %s", change.Release, change.Release.Describe().Sentence)
	if change.Pod.Known() {
		message += " That is pod " + change.Pod.Name + "."
	}
	return message + " The claim now stays until someone deletes it."
}
