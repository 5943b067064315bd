package lifetime

import (
	"cmp"
	"slices"
	"time"
)

// This file keeps a record small, in ways that take no time from the claim.

const (
	// keptEntries is how many entries at one distance are kept for each of keep-for, keep-failed-for and a mistake.
	keptEntries = 8
	// manyEntries is well over what capped can leave.
	manyEntries = 128
	// keptDeletedRuns is enough to know the recent runs' retries.
	keptDeletedRuns = 32
)

// capped keeps the longest entries, and the first mistakes. The order stays, so that the same facts cause no second write.
func capped(entries []Entry) []Entry {
	if len(entries) <= keptEntries {
		return entries
	}
	isLong := longest(entries)
	mistakes := map[distance]int{}
	var kept []Entry
	for i, entry := range entries {
		isMistyped := entry.Said.Problem() != "" && !entry.Excused
		if isMistyped {
			mistakes[entry.distance()]++
		}
		switch count := mistakes[entry.distance()]; {
		case isMistyped && count == keptEntries+1:
			// This one stands for all that do not fit. It is of no object, so mending one cannot clear it.
			entry.UID = ""
			kept = append(kept, entry)
		case isMistyped && count <= keptEntries, isLong[i]:
			kept = append(kept, entry)
		}
	}
	return kept
}

// longest marks, by their index, the entries that are among the longest at their distance.
func longest(entries []Entry) map[int]bool {
	isLong := map[int]bool{}
	for _, of := range []setting{keepFor, keepFailedFor} {
		order := make([]int, len(entries))
		lengths := make([]time.Duration, len(entries))
		for i, entry := range entries {
			order[i] = i
			lengths[i], _ = entry.length(of)
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(lengths[b], lengths[a]) })

		taken := map[distance]int{}
		for _, i := range order {
			if at := entries[i].distance(); taken[at] < keptEntries {
				taken[at]++
				isLong[i] = true
			}
		}
	}
	return isLong
}

// withoutOldestRuns forgets deleted runs past the cap, but not that one of them failed.
func (r Record) withoutOldestRuns(f Facts) Record {
	excess := len(r.endedRuns()) - keptDeletedRuns
	var kept []Run
	for i, run := range r.Runs {
		if excess <= 0 || !run.Deleted || f.isOwnedBy(run.UID) || f.exists(run.UID) {
			kept = append(kept, run)
			continue
		}
		excess--
		r.EarlierFailure = r.EarlierFailure || r.isAFailure(i)
	}
	r.Runs = kept
	return r
}
