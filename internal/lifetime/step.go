package lifetime

import (
	"slices"
	"time"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Step is one change to a claim. The zero value is nothing.
type Step struct {
	ownerref.Change
	// Record is to be stored, unless it is nil.
	Record *Record
	// Announce is set if the Expiring Event must be out before Record is stored.
	Announce bool
	// Mistake is a problem that the claim's users have yet to be told of.
	Mistake string

	// NeedsLiveRead is set if the step rewrites what a held claim has on record, and so could shorten its
	// time. The namespace must then be read live, and each of RunsToRead that still exists.
	NeedsLiveRead bool
	RunsToRead    []ownerref.Identity
	// Presumed is set if the step makes up for something that was not seen. Another replica may have seen it.
	Presumed bool
}

// Patches reports whether the claim is to be changed.
func (s Step) Patches() bool {
	return s.Release != "" || len(s.Add) > 0 || s.Terms != nil || s.Record != nil
}

// firstHold adds the record to a change that gives a claim its hold. That can only add time.
func firstHold(f Facts, change ownerref.Change) Step {
	if change.Terms == nil {
		return Step{Change: change}
	}
	record := newRecord(f.Usage, append(f.Claim.Tethers(), change.Add...)...)
	problem := change.Terms.Retention(f.Claim).Problem()
	if problem != "" {
		record.Mistake = f.noteMistake(problem, Mistake{})
	}
	return Step{Change: change, Record: record, Mistake: problem}
}

// addOwners ends any countdown. It must not wait for live reads, so it changes only what adds time.
func (h heldClaim) addOwners() Step {
	terms := termsOf(h.Claim)
	terms.Since, terms.Seconds = 0, 0
	terms.Others = terms.Others.Longer(validPart(h.terms.Others))

	record := h.Stored().record()
	record.Claim = h.Claim.UID
	record.Runs = slices.Concat(record.Runs, newRecord(h.Usage, h.review.Add...).Runs)
	return Step{Change: ownerref.Change{Add: h.review.Add, Terms: &terms}, Record: &record}
}

// start begins the countdown. It lasts at least the last notice if some run's end was not seen.
func (h heldClaim) start() Step {
	deadline := h.bySettings.Expires
	if h.record.Unseen {
		deadline = later(deadline, h.fromNow(h.LastNotice))
	}
	h.record.Unseen = false
	return h.setDeadline(*h.bySettings.Terms, deadline)
}

// giveLastNotice replaces a deadline that does not count. It never brings one forward.
func (h heldClaim) giveLastNotice() Step {
	countdown := max(h.length, time.Duration(h.terms.Seconds)*time.Second)
	// The warning itself has failed. Each try waits as long as all before it, or a short countdown would be patched without end.
	if h.Record != nil && h.record.Announced == 0 && !h.record.Void {
		countdown = max(countdown, h.Now.Sub(time.Unix(h.terms.Since, 0)))
	}
	notice := min(h.LastNotice, countdown)
	step := h.setDeadline(h.terms, later(h.Claim.Expires, h.fromNow(notice)))
	// If it was announced, another replica may have been there when it came.
	step.Presumed = step.Presumed || (h.isAnnounced() && !h.record.Void)
	return step
}

// fromNow rounds up to a whole second, and leaves time to announce the date.
func (h heldClaim) fromNow(length time.Duration) time.Time {
	const shortest = 2 * time.Second
	return h.Now.Add(max(length, shortest)).Truncate(time.Second).Add(time.Second)
}

func (h heldClaim) setDeadline(terms ownerref.Terms, deadline time.Time) Step {
	h.terms = terms
	h.record.Announced, h.record.Void = 0, false
	step := h.rewrite()
	step.Expires = deadline
	return step
}

func (h heldClaim) announce() Step {
	h.record.Announced, h.record.Void = h.Claim.Expires.Unix(), false
	h.record.Reminder = h.nextReminder()
	h.record.Warnings++
	step := h.rewrite()
	step.Announce = true
	return step
}

// reminders are how long before its deadline a claim is warned of again, since an Event lasts only an hour.
var reminders = []time.Duration{7 * 24 * time.Hour, 24 * time.Hour, time.Hour}

// nextReminder leaves out one that is due in a moment, as it is when a countdown of just that length begins.
func (h heldClaim) nextReminder() int64 {
	const moment = 2 * time.Second
	for _, ahead := range reminders {
		if at := h.Claim.Expires.Add(-ahead); at.After(h.Now.Add(moment)) {
			return at.Unix()
		}
	}
	return 0
}

func (h heldClaim) reminderIsDue() bool {
	return h.record.Reminder != 0 && h.Now.Unix() >= h.record.Reminder
}

// nextDate is that of the next reminder, or else the deadline.
func (h heldClaim) nextDate() time.Time {
	if reminder := time.Unix(h.record.Reminder, 0); reminder.After(h.Now) && reminder.Before(h.Claim.Expires) {
		return reminder
	}
	return h.Claim.Expires
}

// wait keeps the record up to date, and notes if the deadline stops counting meanwhile.
func (h heldClaim) wait() Step {
	suspended := h.record.Mistake.Problem != ""
	if h.isCounting() && (suspended || !h.deadlineIsAhead()) {
		h.record.Void = true
	}
	if h.Record == nil || !h.record.sameAs(*h.Record) || h.terms != termsOf(h.Claim) {
		return h.rewrite()
	}
	if h.isCounting() && h.deadlineIsAhead() {
		return Step{Change: ownerref.Change{Revisit: h.nextDate()}}
	}
	return Step{}
}

func (h heldClaim) rewrite() Step {
	stored := h.Stored().record()
	step := Step{Change: ownerref.Change{Terms: &h.terms}, Record: &h.record, NeedsLiveRead: true, Presumed: h.presumed}
	if h.record.Mistake.Problem != stored.Mistake.Problem {
		step.Mistake = h.record.Mistake.Problem
	}
	// Only the run that made the claim can lower its settings. Another matters only if its own entry changes.
	for _, run := range slices.Concat(stored.Runs, h.record.Runs) {
		unchanged := slices.Contains(stored.Runs, run) && slices.Contains(h.record.Runs, run)
		if !unchanged || run.UID == h.Claim.Creator.UID {
			step.RunsToRead = append(step.RunsToRead, run.identity())
		}
	}
	return step
}
