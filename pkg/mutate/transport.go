package mutate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// admitFunc returns an error for an object that it cannot work on.
type admitFunc func(context.Context, admission.Request) (admission.Response, error)

// transport stands in for admission.Webhook's ServeHTTP, which answers a bad
// body or a panic with a denial. Here a request that cannot be read gets a plain
// HTTP error, which failurePolicy Ignore lets through, and all else is allowed.
type transport struct {
	log     *zap.Logger
	metrics metrics
	budget  budget
}

func (t transport) serve(webhook string, limit int64, admit admitFunc) http.HandlerFunc {
	duration := t.metrics.duration.WithLabelValues(webhook)
	return func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		refused := t.answer(w, r, limit, admit)
		duration.Observe(time.Since(start).Seconds())
		if refused != nil {
			t.failOpen(refused.cause, zap.String("path", r.URL.Path), zap.Error(refused.err))
			// Otherwise the server would go on reading the body, to reuse the connection.
			w.Header().Set("Connection", "close")
			http.Error(w, refused.err.Error(), refused.status)
		}
	}
}

func (t transport) answer(w http.ResponseWriter, r *http.Request, limit int64, admit admitFunc) *refusal {
	var held lease
	defer held.release()
	request, refused := t.budget.read(w, r, limit, &held)
	if refused != nil {
		return refused
	}
	response := t.allow(r.Context(), request, admit)
	w.Header().Set("Content-Type", "application/json")
	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Response: &response.AdmissionResponse,
	}
	if err := json.NewEncoder(w).Encode(review); err != nil {
		t.log.Warn("cannot send a response; the object passes unchanged", zap.Error(err))
	}
	return nil
}

// allow runs admit, and lets the object through unchanged if that fails in any way.
func (t transport) allow(ctx context.Context, request admission.Request, admit admitFunc) (response admission.Response) {
	unchanged := func(cause string, fields ...zap.Field) admission.Response {
		t.failOpen(cause, append(fields, zap.String("namespace", request.Namespace), zap.String("name", request.Name))...)
		return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}}
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			response = unchanged(causePanic, zap.String("panic", fmt.Sprint(recovered)), zap.Stack("stack"))
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	response, err := admit(ctx, request)
	if err == nil {
		err = response.Complete(request)
	}
	if err != nil {
		return unchanged(causeBadObject, zap.Error(err))
	}
	return response
}

func (t transport) failOpen(cause string, fields ...zap.Field) {
	t.metrics.errors.WithLabelValues(cause).Inc()
	t.log.Error("cannot handle a request; the object passes unchanged", append(fields, zap.String("cause", cause))...)
}
