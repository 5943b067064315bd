package ownerref

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// maxOwners is how many runs may share a claim before it counts as a data set.
const maxOwners = 250

// Usage is everything known about a claim that exists.
type Usage struct {
	Namespace Namespace
	Claim     Claim
	// Pods are those that mount the claim.
	Pods []Pod
	// Consumers are the other objects that name it.
	Consumers []Consumer
	// Workflows holds at least those that exist of Related, of the claim's FormerOwners, of their parents and retries,
	// and of those whose Names or Marks name it.
	Workflows map[types.UID]*Workflow
	// Now is the time. Without it no countdown starts or ends.
	Now time.Time
}

// Related lists, once each, the Workflows that own the claim, would own it, or whose pods mount it.
func (u Usage) Related() []Identity {
	related := u.Claim.Tethers()
	if len(related) == 0 && u.Claim.Watched() && u.Claim.Creator.Known() {
		related = append(related, u.Claim.Creator)
	}
	seen := sets.New[types.UID]()
	for _, id := range related {
		seen.Insert(id.UID)
	}
	for _, pod := range u.Pods {
		if pod.Workflow.Known() && !seen.Has(pod.Workflow.UID) {
			related = append(related, pod.Workflow)
			seen.Insert(pod.Workflow.UID)
		}
	}
	return related
}

// Change is what must happen to a watched claim. The zero value is nothing.
type Change struct {
	// Release is the reason to remove our references, if there is one.
	Release Reason
	// Pod or Consumer is what calls for the release, if one does.
	Pod      Identity
	Consumer *Consumer
	// Excess is the limit that Pod is past, if any.
	Excess string
	// Invalid says what is mistyped, if the release is for InvalidPolicy.
	Invalid string
	// Add lists the Workflows to add as owners. That ends any countdown.
	Add []Identity
	// Terms are to be recorded, and the hold added if the claim lacks it.
	Terms *Terms
	// Expires is the deadline to set, which makes the claim Expiring.
	Expires time.Time
	// Delete is set when the deadline has passed and nothing wants the claim. The server makes further checks.
	Delete bool
	// Revisit is when to review the claim again although nothing has changed.
	Revisit time.Time
}

// Needed reports whether anything must happen now.
func (c Change) Needed() bool { return c.Release != "" || len(c.Add) > 0 || c.Terms != nil || c.Delete }

// By names what calls for a release, as "pod web-0" or "Job copy". It is empty if the cause is not an object.
func (c Change) By() string {
	switch {
	case c.Consumer != nil:
		return c.Consumer.String() + pastLimit(c.Consumer.Excess)
	case c.Pod.Known():
		return "pod " + c.Pod.Name + pastLimit(c.Excess)
	default:
		return ""
	}
}

func pastLimit(excess string) string {
	if excess == "" {
		return ""
	}
	return ", which is past the limit of " + excess + " and so counts as using every claim"
}

// Review is the table of what happens to a claim after admission: the first row that matches decides.
// It ignores the namespace's mode, since a reference stays armed whatever the label now says.
func Review(u Usage) Change {
	if !u.Claim.Watched() {
		return Change{}
	}
	tethers := u.Claim.Tethers()
	newcomers := u.Newcomers()
	runs := u.runs()
	policy := u.policy(runs)
	service := u.service()
	outliver := u.outliver(runs)

	switch {
	case policy.Is(Keep):
		return Change{Release: Kept}
	case policy.Spares():
		return Change{Release: InvalidPolicy, Invalid: policyKey.warning(policy)}
	case len(u.Claim.Owners) == 0:
		return Change{}
	case service.Needed():
		return service
	case len(newcomers) > 0 && len(tethers)+len(newcomers) > maxOwners:
		return Change{Release: WidelyShared}
	case outliver.Needed():
		return outliver
	case slices.ContainsFunc(runs, u.keepsAfterFailure):
		return Change{Release: FailedRun}
	case len(tethers) == 0 && slices.ContainsFunc(u.formerOwners(), (*Workflow).live):
		return Change{Release: Disowned}
	case len(tethers) == 0 && len(newcomers) == 0:
		return u.countDown(u.Terms())
	default:
		return Change{Add: newcomers, Terms: u.termsToRecord()}
	}
}

// termsToRecord is for a claim that a run owns or wants. It is nil if the claim needs no hold, or its record is up to date.
func (u Usage) termsToRecord() *Terms {
	terms := u.Terms()
	// A run ends any countdown.
	terms.Since, terms.Seconds = 0, 0
	upToDate := u.Claim.Terms != nil && *u.Claim.Terms == terms
	if upToDate || !u.wantsHold(terms) {
		return nil
	}
	return &terms
}

// runs are the Workflows whose settings and outcome count: the owners, those about to be, and those that were if none is left.
func (u Usage) runs() []*Workflow {
	runs := u.existing(append(u.Claim.Tethers(), u.Newcomers()...))
	if len(u.Claim.Tethers()) == 0 {
		runs = append(runs, u.formerOwners()...)
	}
	return runs
}

// FormerOwners lists the Workflows that have owned the claim, by its annotations. Some may own it still.
func (c Claim) FormerOwners() []types.UID {
	if !c.Creator.Known() {
		return c.CoOwners
	}
	return append([]types.UID{c.Creator.UID}, c.CoOwners...)
}

func (u Usage) formerOwners() []*Workflow {
	var found []*Workflow
	for _, uid := range u.Claim.FormerOwners() {
		if wf := u.Workflows[uid]; wf != nil {
			found = append(found, wf)
		}
	}
	return found
}

func (c Claim) everOwnedBy(uid types.UID) bool {
	for _, ref := range c.Owners {
		if ref.UID == uid {
			return true
		}
	}
	return uid == c.Creator.UID || slices.Contains(c.CoOwners, uid)
}

func (u Usage) existing(ids []Identity) []*Workflow {
	var found []*Workflow
	for _, id := range ids {
		if wf := u.Workflows[id.UID]; wf != nil {
			found = append(found, wf)
		}
	}
	return found
}

// policy is the strictest of all that bear on the claim.
func (u Usage) policy(runs []*Workflow) Setting {
	policy := Strictest(u.Claim.OwnPolicy(), u.Namespace.Policy)
	for _, wf := range runs {
		policy = Strictest(policy, wf.Policy)
	}
	for _, pod := range u.Pods {
		policy = Strictest(policy, pod.Policy)
	}
	for _, wf := range u.Workflows {
		if wf == nil {
			continue
		}
		for _, mark := range wf.Marks {
			if wf.couldName(mark.Claim, u.Claim.Name) {
				policy = Strictest(policy, mark.Policy)
			}
		}
	}
	return policy
}

func (u Usage) keepsAfterFailure(wf *Workflow) bool {
	return wf.Failed && (u.Namespace.KeepsFailedRuns() || wf.OnFailure.isNoneOf(Collect))
}

func hasUID(ids []Identity, uid types.UID) bool {
	return slices.ContainsFunc(ids, func(id Identity) bool { return id.UID == uid })
}
