package mutate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/pvc-tether/pvc-tether/pkg/jsonsize"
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

// reservation is the part of the budget that one request has taken.
type reservation struct{ releases []func() }

func (r *reservation) take(ctx context.Context, from *semaphore.Weighted, n int64) *refusal {
	if from.Acquire(ctx, n) != nil {
		return &refusal{http.StatusServiceUnavailable, causeOverloaded, errors.New("too many large requests at once")}
	}
	r.releases = append(r.releases, func() { from.Release(n) })
	return nil
}

func (r *reservation) release() {
	for _, release := range r.releases {
		release()
	}
}

// read returns a body that is safe to decode. The caller releases reserved once it has answered.
func (b budget) read(w http.ResponseWriter, r *http.Request, limit int64, reserved *reservation) ([]byte, *refusal) {
	ctx, cancel := context.WithTimeout(r.Context(), budgetWait)
	defer cancel()
	data, refused := b.readBody(ctx, w, r, limit, reserved)
	if refused != nil {
		return nil, refused
	}
	values := jsonsize.Values(data)
	if values > jsonsize.MaxValues {
		return nil, tooLarge(fmt.Sprintf("%d JSON values", jsonsize.MaxValues))
	}
	return data, reserved.take(ctx, b.decoding, int64(values)*jsonsize.BytesPerValue)
}

func (b budget) readBody(ctx context.Context, w http.ResponseWriter, r *http.Request, limit int64, reserved *reservation) ([]byte, *refusal) {
	overLimit := func() *refusal { return tooLarge(fmt.Sprintf("%d MiB", limit>>20)) }
	size := r.ContentLength
	if size < 0 {
		size = limit
	}
	if size > limit {
		return nil, overLimit()
	}
	if size > smallBody {
		if refused := reserved.take(ctx, b.reading, size); refused != nil {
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
