package ownerref

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Usage is everything known about a claim that exists.
type Usage struct {
	Namespace Namespace
	Claim     Claim
	// Pods are those that mount the claim.
	Pods []Pod
	// Consumers are the other objects that name it.
	Consumers []Consumer
	// Workflows holds at least those of Related that exist, and those with a Mark that names the claim.
	Workflows map[types.UID]*Workflow
}

// Related lists, once each, the Workflows that own the claim, would own it, or whose pods mount it.
func (u Usage) Related() []Identity {
	related := u.Claim.Tethers()
	if len(related) == 0 && u.Claim.Watched() {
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

// Change is what must happen to a tethered claim. The zero value is nothing.
type Change struct {
	// Release is the reason to remove our references, if there is one.
	Release Reason
	// Pod is the pod that calls for the release, if one does.
	Pod Identity
	// Add lists the Workflows to add as owners.
	Add []Identity
}

// Needed reports whether anything must happen.
func (c Change) Needed() bool { return c.Release != "" || len(c.Add) > 0 }

// Review says whether a tethered claim has turned out to be wanted. It ignores
// the namespace's mode: a reference stays armed whatever the label now says.
func Review(u Usage) Change {
	if !u.Claim.Watched() {
		return Change{}
	}
	tethers, newcomers := u.Claim.Tethers(), u.newcomers()
	owners := u.existing(slices.Concat(tethers, newcomers))
	if len(tethers) == 0 {
		owners = u.existing(u.Related())
	}
	policy, outliver := u.policy(owners), u.outliver(owners)

	switch {
	case policy.Is(Keep):
		return Change{Release: Kept}
	case policy.Spares():
		return Change{Release: InvalidPolicy}
	case len(tethers) == 0:
		return Change{}
	case u.Service() != "":
		return Change{Release: UsedByService, Pod: u.servicePod()}
	case outliver.Known():
		return Change{Release: OutlivedRun, Pod: outliver}
	case slices.ContainsFunc(owners, u.keepsAfterFailure):
		return Change{Release: FailedRun}
	default:
		return Change{Add: newcomers}
	}
}

// newcomers are the live Workflows that use the claim and have never owned it.
// One that did and no longer does was removed by hand.
func (u Usage) newcomers() []Identity {
	var found []Identity
	for _, id := range u.Related() {
		if wf := u.Workflows[id.UID]; wf.live() && !u.Claim.everOwnedBy(id.UID) {
			found = append(found, wf.Identity)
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
func (u Usage) policy(owners []*Workflow) Setting {
	policy := Strictest(u.Claim.OwnPolicy(), u.Namespace.Policy)
	for _, wf := range owners {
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

// outliver is a pod, not an owner's own, that still runs when no owner does.
func (u Usage) outliver(owners []*Workflow) Identity {
	if slices.ContainsFunc(owners, isRunning) {
		return Identity{}
	}
	// The pods of a deleted owner linger for a moment. They are still its own, so go by the references too.
	own := u.Claim.Tethers()
	for _, wf := range owners {
		own = append(own, wf.Identity)
	}
	for _, pod := range u.Pods {
		if !pod.Finished && !hasUID(own, pod.Workflow.UID) && !u.goesWithItsRun(pod) {
			return pod.Identity
		}
	}
	return Identity{}
}

// goesWithItsRun spots the pod of a former owner that is being deleted. The
// garbage collector may drop that owner's reference before it reaches the pod.
func (u Usage) goesWithItsRun(pod Pod) bool {
	uid := pod.Workflow.UID
	return uid != "" && u.Claim.everOwnedBy(uid) && !u.Workflows[uid].live()
}

func isRunning(wf *Workflow) bool { return wf.live() && !wf.Finished }

func (u Usage) keepsAfterFailure(wf *Workflow) bool {
	return wf.Failed && (u.Namespace.KeepsFailedRuns() || wf.OnFailure.isNoneOf(Collect))
}

func hasUID(ids []Identity, uid types.UID) bool {
	return slices.ContainsFunc(ids, func(id Identity) bool { return id.UID == uid })
}
