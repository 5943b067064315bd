package mutate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pvc-tether/pvc-tether/internal/kube/jsonsize"
)

const (
	// maxClaimReview leaves room for a claim's 256 KiB of annotations, escaped.
	maxClaimReview = 2 << 20
	// maxWorkflowReview is the API server's own limit of 3 MiB, plus the envelope.
	maxWorkflowReview = 4 << 20
	// smallBody is ten times an ordinary claim's review. The limit on connections bounds the memory that these take.
	smallBody = 32 << 10
	// budgetWait leaves time for the lookups within the webhook's timeout.
	budgetWait = 2 * time.Second
)

// budget caps the memory of all the requests in flight. Reading has a share of
// its own, so that slow senders of large bodies cannot hold up ordinary claims.
type budget struct{ reading, decoding *semaphore.Weighted }

func newBudget() budget {
	return budget{reading: semaphore.NewWeighted(2 * maxWorkflowReview), decoding: semaphore.NewWeighted(jsonsize.MaxValues * jsonsize.BytesPerValue)}
}

// refusal is why a request was not read.
type refusal struct {
	status int
	cause  string
	err    error
}

func tooLarge(limit string) *refusal {
	return &refusal{http.StatusRequestEntityTooLarge, causeTooLarge, errors.New("the request is over the limit of " + limit)}
}

func unreadable(err error) *refusal {
	return &refusal{http.StatusBadRequest, causeBadReview, fmt.Errorf("cannot read the AdmissionReview: %w", err)}
}

// lease is one request's part of the budget.
type lease struct{ releases []func() }

func (l *lease) take(ctx context.Context, from *semaphore.Weighted, n int64) *refusal {
	if from.Acquire(ctx, n) != nil {
		return &refusal{http.StatusServiceUnavailable, causeOverloaded, errors.New("too many large requests at once")}
	}
	l.releases = append(l.releases, func() { from.Release(n) })
	return nil
}

func (l *lease) release() {
	for _, release := range l.releases {
		release()
	}
}

// read decodes an AdmissionReview. The caller releases held once it has answered.
func (b budget) read(w http.ResponseWriter, r *http.Request, limit int64, held *lease) (admission.Request, *refusal) {
	ctx, cancel := context.WithTimeout(r.Context(), budgetWait)
	defer cancel()
	data, refused := b.readBody(ctx, w, r, limit, held)
	if refused != nil {
		return admission.Request{}, refused
	}
	values := jsonsize.Values(data)
	if values > jsonsize.MaxValues {
		return admission.Request{}, tooLarge(fmt.Sprintf("%d JSON values", jsonsize.MaxValues))
	}
	if refused := held.take(ctx, b.decoding, int64(values)*jsonsize.BytesPerValue); refused != nil {
		return admission.Request{}, refused
	}

	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(data, &review); err != nil {
		return admission.Request{}, unreadable(err)
	}
	if review.Request == nil {
		return admission.Request{}, unreadable(errors.New("it holds no request"))
	}
	return admission.Request{AdmissionRequest: *review.Request}, nil
}

func (b budget) readBody(ctx context.Context, w http.ResponseWriter, r *http.Request, limit int64, held *lease) ([]byte, *refusal) {
	overLimit := func() *refusal { return tooLarge(fmt.Sprintf("%d MiB", limit>>20)) }
	size := r.ContentLength
	if size < 0 {
		size = limit
	}
	if size > limit {
		return nil, overLimit()
	}
	if size > smallBody {
		if refused := held.take(ctx, b.reading, size); refused != nil {
			return nil, refused
		}
	}
	body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, overLimit()
	} else if err != nil {
		return nil, unreadable(err)
	}
	return body.Bytes(), nil
}
