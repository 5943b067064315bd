package mutate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const (
	// maxClaimReview leaves room for a claim's 256 KiB of annotations, escaped.
	maxClaimReview = 2 << 20
	// maxWorkflowReview is the API server's own limit of 3 MiB, plus the envelope.
	maxWorkflowReview = 4 << 20
	// Bodies above smallBody share largeBodyBudget. That caps memory, and slow
	// senders of large bodies cannot hold up ordinary claims.
	smallBody       = 32 << 10
	largeBodyBudget = 8 << 20
	budgetWait      = 2 * time.Second
)

// admitFunc returns an error for an object that it cannot work on.
type admitFunc func(context.Context, admission.Request) (admission.Response, error)

// transport stands in for admission.Webhook's ServeHTTP, which answers a bad
// body or a panic with a denial. Here a request that cannot be read gets a plain
// HTTP error, which failurePolicy Ignore lets through, and all else is allowed.
type transport struct {
	log         *zap.Logger
	metrics     metrics
	largeBodies *semaphore.Weighted
}

// refusal is why a request was not read.
type refusal struct {
	status int
	cause  string
	err    error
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
	size := r.ContentLength
	if size < 0 {
		size = limit
	}
	if size > limit {
		return tooLarge(limit)
	}
	if size > smallBody {
		ctx, cancel := context.WithTimeout(r.Context(), budgetWait)
		defer cancel()
		if t.largeBodies.Acquire(ctx, size) != nil {
			return &refusal{http.StatusServiceUnavailable, causeOverloaded, errors.New("too many large requests at once")}
		}
		defer t.largeBodies.Release(size)
	}

	request, refused := decode(http.MaxBytesReader(w, r.Body, limit))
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

func decode(body io.Reader) (admission.Request, *refusal) {
	var review admissionv1.AdmissionReview
	data, err := io.ReadAll(body)
	if overLimit, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return admission.Request{}, tooLarge(overLimit.Limit)
	}
	if err == nil {
		err = json.Unmarshal(data, &review)
	}
	if err == nil && review.Request == nil {
		err = errors.New("it holds no request")
	}
	if err != nil {
		return admission.Request{}, &refusal{http.StatusBadRequest, causeBadReview, fmt.Errorf("cannot read the AdmissionReview: %w", err)}
	}
	return admission.Request{AdmissionRequest: *review.Request}, nil
}

func tooLarge(limit int64) *refusal {
	return &refusal{http.StatusRequestEntityTooLarge, causeTooLarge, fmt.Errorf("the request is over the limit of %d MiB", limit>>20)}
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
