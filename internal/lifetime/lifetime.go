// Package lifetime sorts claims into the states that "kubectl tether status" and the server's metrics report.
package lifetime

import "github.com/pvc-tether/pvc-tether/pkg/ownerref"

// State is what will become of a claim, in a word.
type State string

// States that the claim and its namespace show. docs/kubectl-tether.md defines them all.
const (
	Tethered    State = "tethered"
	Expiring    State = "expiring"
	Kept        State = "kept"
	Released    State = "released"
	Owned       State = "owned"
	Unowned     State = "unowned"
	Terminating State = "terminating"
)

// States that the plugin finds among the Unowned, by what surrounds them.
const (
	WouldBeTethered State = "would-be-tethered"
	Missed          State = "missed"
	LikelyLeaked    State = "likely-leaked"
	Service         State = "service"
)

// All lists the states in the order in which totals are shown.
func All() []State {
	return []State{Tethered, Expiring, WouldBeTethered, Missed, LikelyLeaked, Kept, Released, Service, Owned, Unowned, Terminating}
}

// Plain lists the states that StateOf gives.
func Plain() []State { return []State{Tethered, Expiring, Kept, Released, Owned, Unowned, Terminating} }

// StateOf is the state that a claim and its namespace show.
func StateOf(claim ownerref.Claim, namespace ownerref.Namespace) State {
	switch {
	case claim.Terminating:
		return Terminating
	case len(claim.Tethers()) > 0:
		return Tethered
	case claim.Held():
		return Expiring
	case len(claim.Owners) > 0:
		return Owned
	case claim.OwnPolicy().Is(ownerref.Keep), namespace.Policy.Is(ownerref.Keep), claim.Reason == ownerref.Kept:
		return Kept
	case claim.Released():
		return Released
	default:
		return Unowned
	}
}
