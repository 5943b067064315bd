package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
)

// Two actions make up for something that this replica did not see. Another may have seen it, and so gets time to act first.
const (
	// patienceForAnEnd lets another replica record the end of a run.
	patienceForAnEnd = time.Minute
	// patienceForADeadline lets another replica remove the claim, or renew the Lease.
	patienceForADeadline = 5 * time.Second
)

// doubt is a claim that has needed such an action since a time.
type doubt struct {
	claim    types.UID
	patience time.Duration
	since    time.Time
}

func patienceFor(action lifetime.Action) time.Duration {
	switch action := action.(type) {
	case lifetime.Release:
		if len(action.Unseen) > 0 {
			return patienceForAnEnd
		}
	case lifetime.Schedule:
		if action.Missed {
			return patienceForADeadline
		}
	}
	return 0
}

// timeToWait is how much longer an action must be put off. Time in which this replica was out of touch does not count.
func (c *Controller) timeToWait(f lifetime.Facts, action lifetime.Action) time.Duration {
	key, patience := keyOf(f.Claim), patienceFor(action)
	// To bring the record up to date ends no doubt.
	if _, isARecord := action.(lifetime.Remember); isARecord {
		return 0
	}
	if patience == 0 {
		c.doubts.Delete(key)
		return 0
	}
	stored, _ := c.doubts.Get(key)
	earlier, _ := stored.(doubt)
	if earlier.claim == f.Claim.UID && earlier.patience == patience && c.Cache.UnbrokenSince(earlier.since) {
		return patience - time.Since(earlier.since)
	}
	c.doubts.Set(key, doubt{claim: f.Claim.UID, patience: patience, since: time.Now()}, time.Hour)
	return patience
}
