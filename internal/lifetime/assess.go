package lifetime

import (
	"time"

	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// heldClaim is a held claim's facts, and what follows from them.
type heldClaim struct {
	Facts
	// review is the release or the new owners that the claim needs, if any.
	review ownerref.Change
	// presumed is set if a run has just been found gone, with its end unseen.
	presumed bool

	// terms and record are as they should be stored.
	terms  ownerref.Terms
	record Record
	// length is how long the claim outlives its runs.
	length    time.Duration
	hasLength bool
	// bySettings is the deadline that the terms ask for, if the claim has none or an earlier one.
	bySettings ownerref.Change
}

func assess(f Facts) heldClaim {
	stored := f.Stored().record()
	runs := f.accountForRuns(stored.Runs)
	h := heldClaim{Facts: f, record: stored, review: f.releaseOrOwners(runs), presumed: runs.unseen}

	h.record.Claim = f.Claim.UID
	h.record.Runs = runs.open
	h.record.Unseen = stored.Unseen || runs.unseen
	h.terms, h.record.Mistake = f.currentTerms(runs.counted, stored.Mistake)
	if h.hasRuns() {
		h.terms.Since, h.terms.Seconds = 0, 0
	}

	// The terms hold all that bears on the date, so Review needs nothing but the claim.
	claim := f.Claim
	claim.Terms = new(h.terms)
	h.length, h.hasLength = h.terms.Length(claim)
	h.bySettings = ownerref.Review(ownerref.Usage{Claim: claim, Now: f.Now})
	return h
}

func (f Facts) releaseOrOwners(runs runAccount) ownerref.Change {
	change := review(runs.counted)
	// Review again without the ended runs, to see whether a release is due now that they are gone.
	if change.Release == "" && runs.ended {
		runs.counted.Claim.Owners = f.Claim.Owners
		change = review(runs.counted)
	}
	switch {
	case change.Release != "":
		return change
	case f.isCopy():
		return ownerref.Change{Release: ownerref.Copied}
	case runs.orphaned && !f.hasRuns():
		return ownerref.Change{Release: ownerref.Disowned}
	default:
		return ownerref.Change{Add: change.Add}
	}
}

func (f Facts) hasRuns() bool { return len(f.Claim.Tethers()) > 0 }

func (f Facts) isCounting() bool { return f.Claim.Reason == ownerref.Expiring && !f.hasRuns() }

func (f Facts) deadlineIsAhead() bool { return f.Now.Before(f.Claim.Expires) }

func termsOf(claim ownerref.Claim) ownerref.Terms { return ptr.Deref(claim.Terms, ownerref.Terms{}) }

func (h heldClaim) isAnnounced() bool { return h.record.Announced == h.Claim.Expires.Unix() }

func (h heldClaim) settingsMoveTheDeadline() bool { return !h.bySettings.Expires.IsZero() }
