package lifetime

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// runAccount is what has become of the runs in a claim's record.
type runAccount struct {
	// open are the runs that still own the claim, and those whose last state has not come.
	open []RunRecord
	// counted is the claim's usage as if the runs that have just ended still owned it, so that their last states count.
	counted ownerref.Usage
	// ended is set if any run has just ended. unseen and orphaned say more of how.
	ended, unseen, orphaned bool
}

func (f Facts) accountForRuns(recorded []RunRecord) runAccount {
	account := runAccount{counted: f.Usage}
	account.counted.Workflows = map[types.UID]*ownerref.Workflow{}
	maps.Copy(account.counted.Workflows, f.Workflows)

	noLongerOwners := map[types.UID]RunRecord{}
	for _, run := range recorded {
		noLongerOwners[run.UID] = run
	}
	for _, owner := range f.Claim.Tethers() {
		account.addOwner(f, owner, noLongerOwners[owner.UID])
		delete(noLongerOwners, owner.UID)
	}
	for _, run := range recorded {
		_, hasLeft := noLongerOwners[run.UID]
		wf := f.Workflows[run.UID]
		// A run that lives on was removed from the owners by a person, and no longer counts.
		if hasLeft && (wf == nil || wf.Terminating) {
			account.addEnded(f, run)
		}
	}
	return account
}

// isOutOfSight is true if a Workflow is not among the facts, or only as it was some time before it went.
func (f Facts) isOutOfSight(run types.UID) bool {
	wf := f.Workflows[run]
	return wf == nil || (wf.Terminating && f.Ends[run] == Unseen)
}

func (a *runAccount) addOwner(f Facts, owner ownerref.Identity, record RunRecord) {
	record.Name, record.UID, record.Presumed = owner.Name, owner.UID, false
	if f.isOutOfSight(owner.UID) {
		delete(a.counted.Workflows, owner.UID)
	} else {
		wf := f.Workflows[owner.UID]
		record.Succeeded = wf.Finished && !wf.Failed
		record.KeepOnFailure = keepsOnFailure(f.Namespace, wf)
	}
	a.open = append(a.open, record)
}

func (a *runAccount) addEnded(f Facts, run RunRecord) {
	if run.Presumed && f.isOutOfSight(run.UID) {
		delete(a.counted.Workflows, run.UID)
		a.open = append(a.open, run)
		return
	}
	a.ended = true
	a.orphaned = a.orphaned || f.Ends[run.UID] == Orphaned
	claim := &a.counted.Claim
	claim.Owners = append(slices.Clip(claim.Owners), ownerref.Reference(run.identity(), false))
	if !f.isOutOfSight(run.UID) {
		return
	}

	a.unseen = true
	run.Presumed = true
	a.open = append(a.open, run)
	presumed := &ownerref.Workflow{Identity: run.identity(), Terminating: true, Finished: true, Failed: !run.Succeeded}
	// What a cache last showed may be out of date, so it can only save the claim or add time.
	if cached := f.Workflows[run.UID]; cached != nil {
		presumed.Policy, presumed.Marks, presumed.OnFailure = cached.Policy, cached.Marks, cached.OnFailure
		presumed.Failed = presumed.Failed || cached.Failed || !cached.Finished
		terms := termsOf(*claim)
		terms.Others = terms.Others.Longer(cached.Retention)
		claim.Terms = &terms
	}
	if run.KeepOnFailure {
		presumed.OnFailure = ownerref.Setting{Value: ownerref.Keep, Set: true}
	}
	a.counted.Workflows[run.UID] = presumed
}
