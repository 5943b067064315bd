package ownerref

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A hold is a second owner reference, to the claim's own Namespace. It carries the claim through the deletion
// of its Workflows, so that the garbage collector leaves it alone and the controller can count down instead.

// Hold is the reference that holds the claims of a namespace.
func Hold(namespace Identity) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID}
}

func (c Claim) isHold(ref metav1.OwnerReference) bool {
	if ref.APIVersion != "v1" || ref.Kind != "Namespace" || ptr.Deref(ref.Controller, false) {
		return false
	}
	// A claim that is being created has no UID. Any hold on it was copied, perhaps from another namespace, and must go.
	isStored := c.UID != "" && c.Namespace != ""
	return ref.Name == c.Namespace || !isStored
}

// Held reports whether the claim has a hold of ours.
func (c Claim) Held() bool {
	return slices.ContainsFunc(c.Owners, func(ref metav1.OwnerReference) bool { return c.isHold(ref) && c.IsOurs(ref) })
}

// wantsHold reports whether the claim has a hold, or should get one on these terms.
func (u Usage) wantsHold(terms Terms) bool {
	if u.Claim.Held() {
		return true
	}
	// Terms without a hold mean that a person has removed the hold.
	if u.Claim.Terms != nil {
		return false
	}
	return u.Namespace.Known() && terms.Retention(u.Claim).isSet()
}

// shortestCountdown lets a keep that came just before the Workflow's deletion reach the controller, even under keep-for: 0.
const shortestCountdown = 2 * time.Second

// countDown says what the settings ask for a held claim that no Workflow owns or wants.
func (u Usage) countDown(terms Terms) Change {
	claim := u.Claim
	length, known := terms.Length(claim)
	switch {
	case u.Now.IsZero(), !known, claim.Undated, len(claim.OtherOwners()) > 0:
		return Change{}
	case claim.Reason != Expiring:
		return u.startCountdown(terms, length)
	case claim.Expires.IsZero():
		return Change{}
	case terms.In != "" && terms.Since == 0:
		return u.startExpiry(terms, length)
	case terms.raisedPast(claim.Expires, length):
		terms.Seconds = int64(length.Seconds())
		return Change{Terms: &terms, Expires: terms.start().Add(length)}
	case u.Now.Before(claim.Expires):
		return Change{Revisit: claim.Expires}
	default:
		return Change{Delete: u.Busy() == ""}
	}
}

// startCountdown sets the first deadline. If a person has already put a later date on the claim, that date stands.
func (u Usage) startCountdown(terms Terms, length time.Duration) Change {
	terms = terms.startedAt(u.Now, length)
	deadline := terms.deadline()
	if u.Claim.Expires.After(deadline) {
		deadline = u.Claim.Expires
	}
	return Change{Terms: &terms, Expires: deadline}
}

// startExpiry starts the countdown of a claim that Expire has given a deadline. The time to
// object counts from the warning, so the deadline moves if no server ran until now.
func (u Usage) startExpiry(terms Terms, length time.Duration) Change {
	const tolerance = time.Minute
	terms = terms.startedAt(u.Now, length)
	timeToObject, _ := ParseDuration(terms.In)
	deadline := u.Now.Add(timeToObject)
	if deadline.Sub(u.Claim.Expires) <= tolerance {
		deadline = u.Claim.Expires
	}
	return Change{Terms: &terms, Expires: deadline}
}

// Postponed reports whether the claim's deadline is later than its countdown alone would make it, or cannot be read.
// Such a date stays on the claim when a run ends the countdown.
func (c Claim) Postponed() bool {
	if c.Undated {
		return true
	}
	return c.Terms != nil && c.Expires.After(c.Terms.deadline())
}
