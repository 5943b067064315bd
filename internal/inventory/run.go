package inventory

import (
	"cmp"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/pvc-tether/pvc-tether/internal/argo"
	"github.com/pvc-tether/pvc-tether/internal/facts"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Run is a Workflow, with what is known of when it will be deleted.
type Run struct {
	ownerref.Workflow
	Created, Ended time.Time
	ttl            wfv1.TTLStrategy
}

// NewRun reads a Workflow.
func NewRun(wf *argo.Workflow) *Run {
	ttl := cmp.Or(wf.Spec.TTLStrategy, wf.Status.StoredSpec.TTLStrategy, &wfv1.TTLStrategy{})
	return &Run{Workflow: facts.Workflow(wf), Created: wf.CreationTimestamp.Time, Ended: wf.Status.FinishedAt.Time(), ttl: *ttl}
}

// TTL is how long Argo keeps the Workflow after it fails or succeeds, if it has a limit.
func (r *Run) TTL(failed bool) (time.Duration, bool) {
	seconds := cmp.Or(r.ttl.SecondsAfterSuccess, r.ttl.SecondsAfterCompletion)
	if failed {
		seconds = cmp.Or(r.ttl.SecondsAfterFailure, r.ttl.SecondsAfterCompletion)
	}
	if seconds == nil {
		return 0, false
	}
	return time.Duration(*seconds) * time.Second, true
}

// Expiry is when Argo will delete the Workflow, or zero if that is not known.
func (r *Run) Expiry() time.Time {
	ttl, limited := r.TTL(r.Failed)
	if !limited || !r.Finished || r.Ended.IsZero() {
		return time.Time{}
	}
	return r.Ended.Add(ttl)
}
