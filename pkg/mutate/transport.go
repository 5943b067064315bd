package mutate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	kjson "sigs.k8s.io/json"
)

// admitFunc returns an error for an object that it cannot work on. Its log names the request.
type admitFunc func(context.Context, *zap.Logger, admission.Request) (admission.Response, error)

// transport serves controller-runtime's admission handler behind our input limits. A request that
// cannot be read gets a plain HTTP error, which failurePolicy Ignore lets through. All else is allowed.
type transport struct {
	log     *zap.Logger
	metrics metrics
	budget  budget
}

func (t transport) serve(name string, limit int64, admit admitFunc) http.HandlerFunc {
	duration := t.metrics.duration.WithLabelValues(name)
	return func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		refused := t.answer(w, r, limit, admit)
		duration.Observe(time.Since(start).Seconds())
		if refused != nil {
			t.failOpen(t.log, refused.cause, zap.String("path", r.URL.Path), zap.Error(refused.err))
			// Otherwise the server would go on reading the body, to reuse the connection.
			w.Header().Set("Connection", "close")
			http.Error(w, refused.err.Error(), refused.status)
		}
	}
}

func (t transport) answer(w http.ResponseWriter, r *http.Request, limit int64, admit admitFunc) *refusal {
	var reserved reservation
	defer reserved.release()
	body, refused := t.budget.read(w, r, limit, &reserved)
	if refused != nil {
		return refused
	}

	var review admissionv1.AdmissionReview
	if err := kjson.UnmarshalCaseSensitivePreserveInts(body, &review); err != nil {
		return unreadable(err)
	}
	if review.Request == nil || (review.Request.UID == "" && review.Request.Operation == "") {
		return unreadable(errors.New("it holds no request"))
	}

	hook := webhook.Admission{
		// Its own recovery would answer with a denial, so allow recovers first.
		RecoverPanic: new(false),
		// We log each outcome ourselves, once.
		LogConstructor: func(logr.Logger, *admission.Request) logr.Logger { return logr.Discard() },
		Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
			return t.allow(ctx, request, admit)
		}),
	}
	response := hook.Handle(r.Context(), admission.Request{AdmissionRequest: *review.Request})
	t.send(w, response)
	return nil
}

func (t transport) send(w http.ResponseWriter, response admission.Response) {
	review := admissionv1.AdmissionReview{Response: &response.AdmissionResponse}
	review.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("AdmissionReview"))
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(review); err != nil {
		t.log.Warn("cannot send a response; the object passes unchanged", zap.Error(err))
	}
}

// allow runs admit, and lets the object through unchanged if that fails in any way.
func (t transport) allow(ctx context.Context, request admission.Request, admit admitFunc) (response admission.Response) {
	log := t.log.WithLazy(zap.String("requestUID", string(request.UID)), zap.String("namespace", request.Namespace))
	unchanged := func(cause string, fields ...zap.Field) admission.Response {
		t.failOpen(log, cause, append(fields, zap.String("name", request.Name))...)
		return admission.Allowed("")
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			response = unchanged(causePanic, zap.String("panic", fmt.Sprint(recovered)), zap.Stack("stack"))
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	response, err := admit(ctx, log, request)
	if err != nil {
		return unchanged(causeBadObject, zap.Error(err))
	}
	return response
}

func (t transport) failOpen(log *zap.Logger, cause string, fields ...zap.Field) {
	t.metrics.errors.WithLabelValues(cause).Inc()
	log.Error("cannot handle a request; the object passes unchanged", append(fields, zap.String("cause", cause))...)
}
