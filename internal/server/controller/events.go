package controller

import (
	"context"
	"errors"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// recorder writes Events in the background, so that in a burst they do not hold up the next release.
// client-go's would merge or drop the Events of a claim that many runs join.
type recorder struct {
	client  corev1client.EventsGetter
	log     *zap.Logger
	waiting chan *corev1.Event
}

func newRecorder(client corev1client.EventsGetter, log *zap.Logger) *recorder {
	const backlog = 10_000
	return &recorder{client: client, log: log, waiting: make(chan *corev1.Event, backlog)}
}

func newEvent(claim ownerref.Claim, kind, reason, message string) *corev1.Event {
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: claim.Namespace},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		Source:         corev1.EventSource{Component: install.Name},
		Type:           kind,
		Reason:         reason,
		Message:        message,
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
}

func (r *recorder) create(ctx context.Context, event *corev1.Event) error {
	_, err := r.client.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
	return err
}

// emit only logs a failure: the change is made, and the claim's annotation records it.
func (r *recorder) emit(claim ownerref.Claim, kind, reason, message string) {
	event := newEvent(claim, kind, reason, message)
	event.GenerateName = install.Name + "-"
	select {
	case r.waiting <- event:
	default:
		r.failed(event, errors.New("too many are waiting"))
	}
}

func (r *recorder) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-r.waiting:
			attempt, cancel := context.WithTimeout(ctx, reconcileTimeout)
			if err := r.create(attempt, event); err != nil {
				r.failed(event, err)
			}
			cancel()
		}
	}
}

func (r *recorder) failed(event *corev1.Event, err error) {
	r.log.Warn("cannot record an Event", zap.String("namespace", event.Namespace), zap.String("claim", event.InvolvedObject.Name), zap.Error(err))
}
