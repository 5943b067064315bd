package ownerref

import "slices"

// Caller is how much a request's credentials say about who sent it.
type Caller int

const (
	// Outsider is anyone but a service account of the claim's namespace.
	Outsider Caller = iota
	// UnboundToken is such an account, with a token that names no pod.
	UnboundToken
	// PodToken is such an account, with a token bound to a pod.
	PodToken
)

// Creation is everything known about a claim as it is created.
type Creation struct {
	Namespace Namespace
	Claim     Claim
	Caller    Caller
	// Pod is the caller's pod and Workflow the pod's, each nil unless found by UID.
	Pod      *Pod
	Workflow *Workflow
	// Incomplete is set when a lookup failed.
	Incomplete bool
}

// Decision is the outcome of admission.
type Decision struct {
	Reason Reason
	// Workflow made the claim, where known. It becomes an owner when Reason is Tethered.
	Workflow Identity
	Warnings []string
}

// Decide says whether a new claim gets an owner.
func Decide(c Creation) Decision {
	d := Decision{Reason: c.reason()}
	if d.Reason == Untouched {
		return d
	}
	if c.Pod != nil {
		d.Workflow = c.Pod.Workflow
	}
	d.Warnings = c.Namespace.Warnings()
	switch {
	case d.Reason == InvalidPolicy:
		d.Warnings = append(d.Warnings, c.policies().invalid()...)
	case d.Reason == Audit && c.Pod.HasCacheKey:
		d.Warnings = append(d.Warnings, ModeLabel+"=enforce will turn this step's caching off, so that each run gets a claim of its own")
	}
	return d
}

// reason is the admission table: the first row that matches decides.
func (c Creation) reason() Reason {
	switch {
	case c.Caller == Outsider, c.optedOut(), c.Pod != nil && !c.Pod.Workflow.Known():
		return Untouched
	case c.Caller == UnboundToken:
		return NoPodIdentity
	case c.Incomplete, c.Pod == nil:
		return LookupFailed
	case !c.Workflow.live(), c.Workflow.UID != c.Pod.Workflow.UID:
		return WorkflowGone
	case c.ownedByAnother():
		return AlreadyOwned
	case c.policies().say(Keep):
		return Kept
	case len(c.policies().invalid()) > 0:
		return InvalidPolicy
	case c.Claim.Static && !c.Claim.Policy.Is(Tether):
		return StaticVolume
	case c.Pod.Step == nil && !c.policies().say(Tether):
		return NotAVolumeStep
	case !c.hasPerRunName() && !c.Claim.Policy.Is(Tether):
		return SharedName
	case c.cacheable():
		return CacheableStep
	case c.Namespace.Mode() != ModeEnforce:
		return Audit
	default:
		return Tethered
	}
}

// optedOut does not mistake a namespace that could not be read for an unlabelled one.
func (c Creation) optedOut() bool {
	return !c.Incomplete && c.Namespace.Mode() == ModeOff
}

func (c Creation) policies() policies {
	return policies{c.Claim.Policy, c.Pod.Policy, c.Workflow.Policy}
}

// ownedByAnother overlooks only the reference that this very decision adds, so
// that a claim that passes the webhook twice comes out the same.
func (c Creation) ownedByAnother() bool {
	if len(c.Claim.Owners) == 1 && slices.Contains(c.Claim.Tethers(), c.Workflow.Identity) {
		c.Claim.Owners = nil
		return c.reason() != Tethered
	}
	return len(c.Claim.Owners) > 0
}

func (c Creation) cacheable() bool {
	step := c.Pod.Step
	if step != nil && step.Cacheable {
		return true
	}
	// Audit predicts enforce, where a resource step loses its cache key to NeedsCacheOff.
	guardWouldAct := c.Namespace.Mode() == ModeAudit && step != nil && !step.Driver
	return c.Pod.HasCacheKey && !guardWouldAct
}
