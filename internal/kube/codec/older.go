package codec

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// This file reads the records of earlier releases. Format 1 had none, format 2
// had the terms in ownerref.HoldAnnotation, and format 3 added lifetimeAnnotation.

const lifetimeAnnotation = "record.pvc-tether/lifetime"

// terms merged the settings of all the objects of one kind. A mistyped key stood as the value "key KEY".
type terms struct {
	In        string  `json:"in"`
	Step      lengths `json:"step"`
	Run       lengths `json:"run"`
	Namespace lengths `json:"namespace"`
	Others    lengths `json:"others"`
	// Succeeded was set once all runs had. Until then, Unproven named those that had not, unless that was just the creator.
	Succeeded bool   `json:"succeeded"`
	Unproven  string `json:"unproven"`
	Since     int64  `json:"since"`
	Seconds   int64  `json:"seconds"`
}

// sightings is the JSON of lifetimeAnnotation.
type sightings struct {
	Claim types.UID `json:"claim"`
	// Runs left out each run whose end had been recorded.
	Runs      []sightedRun `json:"runs"`
	Announced int64        `json:"announced"`
	Reminder  int64        `json:"reminder"`
	Warnings  int          `json:"warnings"`
	Void      bool         `json:"void"`
	Mistake   struct {
		Problem string    `json:"problem"`
		On      types.UID `json:"on"`
		Before  lengths   `json:"before"`
	} `json:"mistyped"`
}

type sightedRun struct {
	Name          string    `json:"name"`
	UID           types.UID `json:"uid"`
	Succeeded     bool      `json:"succeeded"`
	KeepOnFailure bool      `json:"keepOnFailure"`
}

// older is all that an earlier release stored on a claim.
type older struct {
	claim ownerref.Claim
	terms
	seen sightings
}

func decodeOlder(claim ownerref.Claim, annotations map[string]string) *lifetime.Record {
	o := older{claim: claim}
	if !readBounded(annotations[ownerref.HoldAnnotation], &o.terms) {
		return unreadable()
	}
	if !readBounded(annotations[lifetimeAnnotation], &o.seen) || len(o.seen.Runs) > mostEntries {
		o.seen = o.sightingsFromOwners()
	}

	record := &lifetime.Record{
		Claim:     o.writtenOn(),
		Settings:  o.settings(),
		Runs:      o.runs(),
		Announced: o.seen.Announced,
		Warnings:  o.seen.Warnings,
	}
	record.EarlierFailure = o.hasAnUnprovenRunBeyond(record.Runs)
	switch {
	case o.isCounting():
		record.Countdown = lifetime.Countdown{Since: o.Since, Seconds: o.Seconds, Reminder: o.seen.Reminder, HeldBack: o.seen.Void}
	case len(o.seen.Runs) == 0 && len(claim.Tethers()) == 0:
		// Its runs have gone, and something kept its countdown from starting.
		record.HeldBack = true
	}
	return record
}

func (o older) isCounting() bool {
	return o.claim.Reason == ownerref.Expiring && len(o.claim.Tethers()) == 0
}

// sightingsFromOwners stands in for the annotation that format 2 lacks.
func (o older) sightingsFromOwners() sightings {
	owners := o.claim.Tethers()
	if len(owners) == 0 && o.claim.Reason == ownerref.Tethered {
		owners = append(owners, o.claim.Creator)
	}
	var seen sightings
	for _, owner := range owners {
		seen.Runs = append(seen.Runs, sightedRun{Name: owner.Name, UID: owner.UID, Succeeded: o.Succeeded})
	}
	return seen
}

// writtenOn is the claim that the record is from. Format 2 did not say, but a claim's own countdown began after it was made.
func (o older) writtenOn() types.UID {
	const anotherClaim = "another"
	isYetToBegin := o.claim.Reason != ownerref.Expiring || (o.In != "" && o.Since == 0)
	switch {
	case o.seen.Claim != "":
		return o.seen.Claim
	case isYetToBegin, o.Since > o.claim.Created.Unix():
		return o.claim.UID
	default:
		return anotherClaim
	}
}

func (o older) settings() []lifetime.Entry {
	entries := []lifetime.Entry{
		{Kind: lifetime.ByExpire, Said: ownerref.Retention{For: o.In}},
		{Kind: ownerref.OnNamespace, UID: o.namespaceUID(), Said: retentionOf(o.Namespace)},
		{Kind: ownerref.OnWorkflow, UID: o.claim.Creator.UID, Said: retentionOf(o.Run)},
	}
	entries = append(entries, o.unmerged(lifetime.Entry{Kind: ownerref.OnStep}, o.Step)...)
	entries = append(entries, o.unmerged(lifetime.Entry{Kind: ownerref.OnWorkflow, Visitor: true}, o.Others)...)
	entries = slices.DeleteFunc(entries, func(e lifetime.Entry) bool { return !e.Said.IsSet() })

	// A mistake had replaced the value before it.
	before := retentionOf(o.seen.Mistake.Before).Valid()
	isStillMistyped := false
	for i, e := range entries {
		if e.Said.Problem() != "" {
			entries[i].Earlier = before.Without(e.Said.Valid())
			isStillMistyped = true
		}
	}
	// What was a mistake then, such as "2 days", may be a length now. The value that it replaced may be another object's, and longer.
	if before.IsSet() && !isStillMistyped {
		entries = append(entries, lifetime.Entry{Kind: ownerref.OnStep, Visitor: true, Earlier: before})
	}
	return entries
}

// unmerged splits what several objects shared. Only a mistake can be traced to one of them, and be mended by it.
func (o older) unmerged(like lifetime.Entry, merged lengths) []lifetime.Entry {
	said := retentionOf(merged)
	valid, mistyped := like, like
	valid.Said = said.Valid()
	mistyped.Said = said.Without(valid.Said)
	if on := o.seen.Mistake.On; on != o.namespaceUID() && on != o.claim.Creator.UID && mistyped.Said.Problem() == o.seen.Mistake.Problem {
		mistyped.UID = on
	}
	return []lifetime.Entry{valid, mistyped}
}

func retentionOf(stored lengths) ownerref.Retention {
	r := ownerref.Retention(stored)
	for _, value := range []*string{&r.For, &r.FailedFor} {
		if key, isKey := strings.CutPrefix(*value, "key "); isKey {
			r.WrongKey, *value = key, ""
		}
	}
	return r
}

func (o older) namespaceUID() types.UID {
	for _, ref := range o.claim.Owners {
		if ref.Kind == "Namespace" && o.claim.IsOurs(ref) {
			return ref.UID
		}
	}
	return ""
}

// runs lets an announced countdown go on although its run went unseen. It has had the last notice for that.
func (o older) runs() []lifetime.Run {
	var runs []lifetime.Run
	for _, seen := range o.seen.Runs {
		run := lifetime.Run{Identity: ownerref.Identity{Name: seen.Name, UID: seen.UID}, KeepOnFailure: seen.KeepOnFailure, Deleted: o.isCounting()}
		if seen.Succeeded {
			run.Outcome = lifetime.Succeeded
		}
		runs = append(runs, run)
	}

	// If the creator is not listed, its end was recorded. The claim needs it, to have a Workflow to be given back to.
	creator := lifetime.Run{Identity: o.claim.Creator, Deleted: true}
	isListed := slices.ContainsFunc(runs, func(run lifetime.Run) bool { return run.UID == creator.UID })
	isOwner := slices.Contains(o.claim.Tethers(), creator.Identity)
	if isListed || isOwner || !creator.Known() || o.In != "" {
		return runs
	}
	if !slices.Contains(o.unproven(), creator.Name) {
		creator.Outcome = lifetime.Succeeded
	}
	return append([]lifetime.Run{creator}, runs...)
}

func (o older) unproven() []string {
	switch {
	case o.Unproven != "":
		return strings.Split(o.Unproven, ",")
	case o.Succeeded:
		return nil
	default:
		return []string{o.claim.Creator.Name}
	}
}

func (o older) hasAnUnprovenRunBeyond(runs []lifetime.Run) bool {
	return slices.ContainsFunc(o.unproven(), func(name string) bool {
		return !slices.ContainsFunc(runs, func(run lifetime.Run) bool { return run.Name == name })
	})
}
