package ownerref

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Adoption is the outcome of applying every rule to a claim after the fact.
type Adoption struct {
	// Reason is Tethered if the claim may be adopted, and otherwise says why not.
	Reason Reason
	// Owners are the creator, then the other runs that use the claim.
	Owners []Identity
}

// Adopt decides as if step were creating the claim now, then reviews the
// result. The step's Workflow must be among u.Workflows if it exists.
func Adopt(u Usage, step Pod) Adoption {
	// The rows that ask "is it ours?" must not trust a record from an earlier decision.
	u.Claim.Reason, u.Claim.Creator, u.Claim.CoOwners = Untouched, Identity{}, nil
	d := Decide(Creation{Namespace: u.Namespace, Claim: u.Claim, Caller: PodToken, Pod: &step, Workflow: u.Workflows[step.Workflow.UID]})
	if d.Reason != Tethered && d.Reason != Audit {
		return Adoption{Reason: d.Reason}
	}
	u.Claim.Reason, u.Claim.Owners = Tethered, []metav1.OwnerReference{Reference(d.Workflow, false)}
	change := Review(u)
	if change.Release != "" {
		return Adoption{Reason: change.Release}
	}
	return Adoption{Reason: d.Reason, Owners: append([]Identity{d.Workflow}, change.Add...)}
}

// AssumedStep stands in for a step of wf that has left no trace, when a person
// or an audit record names the run. The rules on names and caches still apply.
func AssumedStep(wf *Workflow, claim Claim) Pod {
	return Pod{
		Workflow: wf.Identity,
		Step:     &Step{Driver: claim.HasDriverName(), RandomName: claim.HasDriverName()},
		HasCacheKey: slices.ContainsFunc(wf.Templates, func(t Template) bool {
			return t.CacheEnabled && wf.couldDescribe(t, claim)
		}),
		Policy: wf.strictestPodPolicy(claim),
	}
}

func (w *Workflow) couldDescribe(t Template, claim Claim) bool {
	return w.couldName(t, claim.Name) || t.Claim.GenerateName != "" && claim.GenerateName != ""
}

func (w *Workflow) strictestPodPolicy(claim Claim) Setting {
	for _, t := range w.Templates {
		if t.PodPolicy.isNoneOf(Tether) && w.couldDescribe(t, claim) {
			return t.PodPolicy
		}
	}
	return Setting{}
}

// Undecided reports whether the claim is unowned and admission never reached a verdict on it.
func (c Claim) Undecided() bool {
	return len(c.Owners) == 0 && !c.Terminating && (c.Reason == Untouched || c.Reason == LookupFailed)
}

// Missed reports whether a live run made the claim and would own it now, had admission seen it.
func Missed(u Usage, e Evidence) bool {
	return u.Claim.Undecided() && e.Step != nil && Adopt(u, *e.Step).Reason == Tethered
}
