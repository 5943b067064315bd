package index

import (
	"hash/maphash"
	"slices"
)

// This file finds the facts that name a claim. A run's outputs can hold hundreds of names, and a key for each would
// take several times the memory of the name. So names share buckets, and each fact in a bucket is then checked.

// bucket stands for all the names that have one hash.
type bucket uint32

const (
	buckets = 1 << 16
	// wordy holds each fact with over mostNames, which would be in too many buckets to be worth their memory.
	wordy     bucket = buckets
	mostNames        = buckets / 16
)

var seed = maphash.MakeSeed()

func bucketOf(name string) bucket { return bucket(maphash.String(seed, name) % buckets) }

func (t *Table[F]) bucketsOf(facts *F) []bucket {
	if facts == nil || t.names == nil {
		return nil
	}
	names := t.names(facts).List()
	if len(names) > mostNames {
		return []bucket{wordy}
	}
	found := make([]bucket, len(names))
	for i, name := range names {
		found[i] = bucketOf(name)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// naming finds the facts that name one of some claims.
func (t *Table[F]) naming(namespace string, claims ...string) []*F {
	t.mu.RLock()
	defer t.mu.RUnlock()
	s := t.namespaces[namespace]
	if s == nil {
		return nil
	}
	var found []*F
	for _, claim := range claims {
		for _, facts := range slices.Concat(s.byBucket[bucketOf(claim)], s.byBucket[wordy]) {
			if t.names(facts).Has(claim) {
				found = append(found, facts)
			}
		}
	}
	return found
}
