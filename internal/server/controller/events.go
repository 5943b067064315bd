package controller

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// events writes Events. client-go's recorder would merge or drop those of a claim that many runs join, and not say whether one was stored.
type events struct {
	client  corev1client.EventsGetter
	log     *zap.Logger
	waiting chan *corev1.Event
}

func newEvents(client corev1client.EventsGetter, log *zap.Logger) *events {
	const backlog = 10_000
	return &events{client: client, log: log, waiting: make(chan *corev1.Event, backlog)}
}

// newEvent has its name from the start, so that a retry cannot store it twice.
func newEvent(claim ownerref.Claim, kind, reason, message string) *corev1.Event {
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: claim.Namespace, Name: install.Name + "-" + string(uuid.NewUUID())},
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

// send stores an Event, with retries. It is no error if one of that name was there already, or its namespace is being deleted.
func (e *events) send(ctx context.Context, event *corev1.Event) (duplicate bool, err error) {
	err = withRetries(ctx, func(ctx context.Context) error {
		_, err := e.client.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
		return err
	})
	if apierrors.IsAlreadyExists(err) {
		return true, nil
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return false, nil
	}
	return false, err
}

// sendLater is for an Event that nothing waits for, so that in a burst it does not hold up the next release.
func (e *events) sendLater(event *corev1.Event) {
	select {
	case e.waiting <- event:
	default:
		e.logFailure(event, errors.New("too many are waiting"))
	}
}

func (e *events) sendNext(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case event := <-e.waiting:
		if _, err := e.send(ctx, event); err != nil {
			e.logFailure(event, err)
		}
		return true
	}
}

func (e *events) logFailure(event *corev1.Event, err error) {
	e.log.Warn("cannot record an Event", zap.String("namespace", event.Namespace), zap.String("claim", event.InvolvedObject.Name), zap.Error(err))
}

// withRetries repeats a request for about 8 s, unless the API server refuses it for good.
func withRetries(ctx context.Context, request func(context.Context) error) error {
	mayPass := func(err error) bool {
		return ctx.Err() == nil && !apierrors.IsForbidden(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err)
	}
	return retry.OnError(wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Steps: 6}, mayPass, func() error {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return request(attempt)
	})
}
