package ownerref

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// This file says who wants a claim: a service, another run, or work that has yet to finish.

// Consumer is an object, other than a pod or a Workflow, that names claims. It wants them even while it has no pods.
type Consumer struct {
	Identity
	Kind string
	// Claims are as LookupKeys gives them: names or, ending in a dash, what the claims of a StatefulSet have before their ordinal.
	Claims Words
	// Task is set if it wants a claim only for a while, as an unfinished job or an unbound clone does. Any other is a service.
	Task bool
	// Runs are the owners that it goes with, once they have all been deleted. It has none if it will stay.
	Runs []types.UID
	// Excess is as for a Claim.
	Excess string
}

// String is as in "Deployment web".
func (c Consumer) String() string { return c.Kind + " " + c.Name }

// AsClone is the claim as a consumer of its source.
func (c Claim) AsClone() Consumer {
	clone := Consumer{Identity: c.Identity, Kind: "PersistentVolumeClaim", Claims: WordsOf(c.Source), Task: true}
	for _, ref := range c.Owners {
		if c.isHold(ref) && c.IsOurs(ref) {
			// The hold stands for the runs that have gone.
			clone.Runs = append(clone.Runs, c.FormerOwners()...)
		} else {
			clone.Runs = append(clone.Runs, ref.UID)
		}
	}
	return clone
}

// goesWith reports whether the consumer has runs, and picks is true of them all.
func (c Consumer) goesWith(picks func(run types.UID) bool) bool {
	return len(c.Runs) > 0 && !slices.ContainsFunc(c.Runs, func(run types.UID) bool { return !picks(run) })
}

// LookupKeys are the entries of a Consumer's Claims that would mean this claim. OtherPlaceholder stands for all claims.
func (c Claim) LookupKeys() []string {
	if stem := strings.TrimRight(c.Name, "0123456789"); stem != c.Name && strings.HasSuffix(stem, "-") {
		return []string{c.Name, OtherPlaceholder, stem}
	}
	return []string{c.Name, OtherPlaceholder}
}

// Service names a long-running service that wants the claim, as "Deployment web" or "pod web-0". It is empty if none does.
func (u Usage) Service() string { return u.service().By() }

func (u Usage) service() Verdict {
	if i := slices.IndexFunc(u.Consumers, func(c Consumer) bool { return !c.Task }); i >= 0 {
		return Verdict{Release: UsedByService, Consumer: &u.Consumers[i]}
	}
	if i := slices.IndexFunc(u.Pods, func(pod Pod) bool { return pod.Service && !pod.Terminating }); i >= 0 {
		return Verdict{Release: UsedByService, Pod: u.Pods[i].Identity, Excess: u.Pods[i].Excess}
	}
	return Verdict{}
}

// Busy names an unfinished pod, job or clone that uses the claim, or a run that may. It is empty if there is none.
func (u Usage) Busy() string {
	return cmp.Or(u.unfinished(func(types.UID) bool { return false }).By(), u.unreadRun())
}

// unreadRun names an unfinished Workflow that could not be read whole. It only delays deletions. As an owner, it would keep every claim for much longer.
func (u Usage) unreadRun() string {
	found := ""
	for _, wf := range u.Workflows {
		if wf != nil && wf.Unread != "" && u.lives(wf.UID) {
			found = max(found, "Workflow "+wf.Name+", which may name any claim until it finishes, since "+wf.Unread)
		}
	}
	return found
}

// unfinished finds work on the claim that has yet to end, leaving out that of the runs which excused picks.
func (u Usage) unfinished(excused func(run types.UID) bool) Verdict {
	for _, pod := range u.Pods {
		if !pod.Finished && !pod.Terminating && !u.makerOf(pod).goesWith(excused) {
			return Verdict{Release: OutlivedRun, Pod: pod.Identity, Excess: pod.Excess}
		}
	}
	for i, c := range u.Consumers {
		if c.Task && !c.goesWith(excused) {
			return Verdict{Release: OutlivedRun, Consumer: &u.Consumers[i]}
		}
	}
	return Verdict{}
}

// makerOf is the run or the consumer that a pod goes with. It is empty if there is neither.
func (u Usage) makerOf(pod Pod) Consumer {
	if pod.Workflow.Known() {
		return Consumer{Runs: []types.UID{pod.Workflow.UID}}
	}
	for _, c := range u.Consumers {
		if pod.Controller != nil && c.UID == pod.Controller.UID {
			return c
		}
	}
	return Consumer{}
}

// outliver finds work from outside the claim's runs that goes on when none of them does.
func (u Usage) outliver(runs []*Workflow) Verdict {
	if slices.ContainsFunc(runs, func(wf *Workflow) bool { return u.lives(wf.UID) && !wf.Finished }) {
		return Verdict{}
	}
	tethers := u.Claim.Tethers()
	return u.unfinished(func(run types.UID) bool {
		// The pods of a deleted owner linger for a moment, perhaps after the garbage collector has dropped its reference.
		deleted := u.Claim.everOwnedBy(run) && !u.lives(run)
		return deleted || hasUID(tethers, run) || slices.ContainsFunc(runs, func(wf *Workflow) bool { return wf.UID == run })
	})
}

// Newcomers are the live Workflows that want the claim and have never owned it.
// One that did and no longer does was removed by hand.
func (u Usage) Newcomers() []Identity {
	mounting := map[types.UID]bool{}
	for _, pod := range u.Pods {
		mounting[pod.Workflow.UID] = mounting[pod.Workflow.UID] || !pod.Terminating
	}
	parents := map[types.UID]bool{}
	for _, wf := range u.Workflows {
		if wf != nil && wf.Parent != "" && u.Claim.everOwnedBy(wf.UID) {
			parents[wf.Parent] = true
		}
	}

	var found []Identity
	for _, wf := range u.Workflows {
		if wf == nil || !u.lives(wf.UID) || u.Claim.everOwnedBy(wf.UID) {
			continue
		}
		wantsItLater := !wf.Finished && (parents[wf.UID] || wf.retries(u.Claim) || wf.Names.Has(u.Claim.Name))
		if mounting[wf.UID] || wantsItLater {
			found = append(found, wf.Identity)
		}
	}
	slices.SortFunc(found, func(a, b Identity) int { return cmp.Compare(a.UID, b.UID) })
	return found
}

// retries reports whether the Workflow continues a run that has owned the claim.
func (w *Workflow) retries(claim Claim) bool {
	return slices.ContainsFunc(w.Continues, func(run string) bool { return slices.Contains(claim.RunNames(), run) })
}

// RunNames lists the Workflows that own the claim or have owned it, as far as their names are known.
func (c Claim) RunNames() []string {
	names := slices.Clone(c.CoOwnerNames)
	if c.Creator.Known() {
		names = append(names, c.Creator.Name)
	}
	for _, owner := range c.Tethers() {
		names = append(names, owner.Name)
	}
	return names
}
