package inventory

import (
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// State is what will become of a claim, in a word.
type State string

// States, as docs/kubectl-tether.md defines them.
const (
	Tethered        State = "tethered"
	Expiring        State = "expiring"
	WouldBeTethered State = "would-be-tethered"
	Missed          State = "missed"
	LikelyLeaked    State = "likely-leaked"
	Kept            State = "kept"
	Released        State = "released"
	Service         State = "service"
	Owned           State = "owned"
	Unowned         State = "unowned"
	Terminating     State = "terminating"
)

// States lists them in the order in which totals are shown.
func States() []State {
	return []State{Tethered, Expiring, WouldBeTethered, Missed, LikelyLeaked, Kept, Released, Service, Owned, Unowned, Terminating}
}

func (it *Item) classify() (State, ownerref.Reason) {
	claim := it.Claim
	switch {
	case claim.Terminating:
		return Terminating, claim.Reason
	case len(claim.Tethers()) > 0:
		return Tethered, claim.Reason
	case claim.Held():
		return Expiring, claim.Reason
	case len(claim.Owners) > 0:
		return Owned, claim.Reason
	case claim.OwnPolicy().Is(ownerref.Keep), it.Namespace.Policy.Is(ownerref.Keep), claim.Reason == ownerref.Kept:
		return Kept, ownerref.Kept
	case claim.Released():
		return Released, claim.Reason
	case it.Service() != "":
		return Service, claim.Reason
	case ownerref.Review(it.Usage).Release == ownerref.Kept:
		return Kept, ownerref.Kept
	case claim.Reason == ownerref.Audit && it.Run != nil:
		return WouldBeTethered, claim.Reason
	case claim.Undecided() && it.Evidence.Step != nil && it.Run != nil:
		return it.classifyUnseen()
	case len(it.UnreadWorkloads) == 0 && it.Run == nil && it.namesake == nil && !it.inUse() && it.looksLikeScratch():
		return LikelyLeaked, claim.Reason
	default:
		return Unowned, claim.Reason
	}
}

// inUse reports whether a pod, a Job, a clone or another run has the claim or is about to.
func (it *Item) inUse() bool { return len(it.Pods) > 0 || it.Busy() != "" || len(it.Newcomers()) > 0 }

// classifyUnseen says what enforce would have made of a claim whose run is known.
func (it *Item) classifyUnseen() (State, ownerref.Reason) {
	enforced := it.Usage
	enforced.Namespace.Label = ownerref.Setting{Value: string(ownerref.ModeEnforce), Set: true}
	if ownerref.Missed(enforced, it.Evidence) {
		if it.NamespaceObject != nil && it.Namespace.Mode() == ownerref.ModeOff {
			return WouldBeTethered, it.Claim.Reason
		}
		return Missed, it.Claim.Reason
	}
	reason := ownerref.Adopt(enforced, *it.Evidence.Step).Reason
	if reason == ownerref.Kept {
		return Kept, reason
	}
	return Unowned, reason
}

// KeptInVain reports whether the claim or its run says keep, but an owner that we did not add will delete it all the same.
func (it *Item) KeptInVain() bool {
	policy := it.Claim.OwnPolicy()
	if it.Run != nil {
		policy = ownerref.Strictest(policy, it.Run.Policy)
		for _, t := range it.Run.Templates {
			if it.Run.Resolve(t.Claim.Name) == it.Claim.Name {
				policy = ownerref.Strictest(policy, t.PodPolicy)
			}
		}
	}
	return it.State == Owned && policy.Is(ownerref.Keep)
}

// Goes reports whether pvc-tether has set the claim up to be deleted.
func (it *Item) Goes() bool { return it.State == Tethered || it.State == Expiring }
