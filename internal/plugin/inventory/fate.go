package inventory

import (
	"time"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Hold is how long a held claim stays after its run is deleted, at most. It is not known if a setting does not parse or has been removed.
func (it *Item) Hold() (_ time.Duration, known bool) {
	return it.Terms().Length(it.Claim)
}

// Outlasts reports whether the claim stays for longer than this already: from now if its run is gone, and otherwise after that.
func (it *Item) Outlasts(period time.Duration) bool {
	if it.Claim.Reason == ownerref.Expiring {
		return time.Until(it.Claim.Expires) > period
	}
	length, _ := it.Hold()
	return it.Claim.Held() && length > period
}

// Expiry is the latest time at which the claim goes as things stand, or zero if that is not known.
func (it *Item) Expiry() time.Time {
	length, known := it.Hold()
	switch {
	case len(it.Claim.OtherOwners()) > 0, it.Claim.Held() && (!known || it.Claim.Undated):
		return time.Time{}
	case it.State == lifetime.Expiring && it.Claim.Reason == ownerref.Expiring:
		return it.Claim.Expires
	case !it.Claim.Held():
		return it.ExpiryWith(it.Claim.Tethers(), 0)
	}
	expiry := it.ExpiryWith(it.Claim.Tethers(), length)
	if !expiry.IsZero() && it.Claim.Expires.After(expiry) {
		return it.Claim.Expires
	}
	return expiry
}

// ExpiryWith is some time after the last of these owners is deleted at the latest, or zero if that is not known.
func (it *Item) ExpiryWith(owners []ownerref.Identity, after time.Duration) time.Time {
	var last time.Time
	for _, id := range owners {
		run := it.FindRun(id.UID)
		switch {
		case run == nil:
		case run.Expiry().IsZero():
			return time.Time{}
		case run.Expiry().After(last):
			last = run.Expiry()
		}
	}
	if last.IsZero() {
		return last
	}
	return last.Add(after)
}
