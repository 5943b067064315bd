// Package mutate is pvc-tether's admission webhook. It never denies a request.
package mutate

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Routes. The webhook configuration sends a claim to the blocking one exactly
// when its caller may update workflows/finalizers.
const (
	claimsPath         = "/mutate/claims"
	blockingClaimsPath = "/mutate/claims/blocking"
	workflowsPath      = "/mutate/workflows"
)

// lookupTimeout covers all the reads of one request, well inside the webhook's timeoutSeconds of 5.
const lookupTimeout = 2 * time.Second

// Reader looks up the facts that a request does not carry. A pod or Workflow
// is nil, with no error, when no object has both the name and the UID.
type Reader interface {
	Namespace(ctx context.Context, name string) (ownerref.Namespace, error)
	Pod(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Pod, error)
	Workflow(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Workflow, error)
}

// StepFinder finds the step behind a token that names no pod.
type StepFinder interface {
	// StepsAskingFor lists a namespace's unfinished resource steps whose manifests name a claim.
	StepsAskingFor(ctx context.Context, namespace, claim string) ([]ownerref.Pod, error)
}

// Formats knows how objects hold their facts, and how a claim stores a decision.
type Formats interface {
	Claim(*corev1.PersistentVolumeClaim) ownerref.Claim
	Workflow(object []byte) (ownerref.Submission, error)
	// Annotations are those that record a decision on a claim. One that the claim must not have is empty.
	Annotations(*corev1.PersistentVolumeClaim, ownerref.Creation, ownerref.Decision) map[string]string
	// Outlook says what will become of a claim that is being tethered, as a sentence about "this volume and its data".
	Outlook(*corev1.PersistentVolumeClaim, ownerref.Creation) string
}

// Options are what the handler needs.
type Options struct {
	// Cached may lag the cluster a little; Live may not.
	// Where they are StepFinders too, a claim made with a Secret token can be tethered.
	Cached, Live Reader
	Formats      Formats
	Log          *zap.Logger
	Metrics      prometheus.Registerer
	// Canary gives the annotations that answer a dry run which has ownerref.CanaryAnnotation.
	Canary func() map[string]string
}

// NewHandler serves AdmissionReviews for claims and Workflows.
func NewHandler(opts Options) http.Handler {
	m := newMetrics(opts.Metrics)
	shared := transport{log: opts.Log, metrics: m, budget: newBudget()}
	claims := claimHandler{Options: opts, metrics: m}
	blocking := claims
	blocking.blocking = true

	mux := http.NewServeMux()
	mux.Handle("POST "+claimsPath, shared.serve("claims", maxClaimReview, claims.admit))
	mux.Handle("POST "+blockingClaimsPath, shared.serve("claims", maxClaimReview, blocking.admit))
	mux.Handle("POST "+workflowsPath, shared.serve("workflows", maxWorkflowReview, workflowHandler{Options: opts, metrics: m}.admit))
	return mux
}
