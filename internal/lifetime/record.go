package lifetime

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// These have a prefix of their own. Under "pvc-tether/", an earlier server would take them for typos.
const (
	// RecordAnnotation holds the Record of a held claim.
	RecordAnnotation = "record.pvc-tether/lifetime"
	// CoOwnerNamesAnnotation lists the names of the latest runs that were added as owners.
	CoOwnerNamesAnnotation = "record.pvc-tether/co-owner-names"
	// SignatureAnnotation holds a Signature.
	SignatureAnnotation = "record.pvc-tether/last-command"
	// MistakeAnnotation says what made a claim invalid-policy, since the step or run that had it will go.
	MistakeAnnotation = "record.pvc-tether/mistake"
)

// ClipMistake is the form of MistakeAnnotation.
func ClipMistake(problem string) string { return fmt.Sprintf("%.400s", problem) }

// Record is what has been seen and announced of a held claim. The lengths of time are in its ownerref.Terms.
type Record struct {
	// Claim is the UID of the claim that the record was written on. At admission it has none yet.
	Claim types.UID `json:"claim,omitempty"`
	// Runs are its owners. One that is gone stays here until its last state has been written into the terms.
	Runs []RunRecord `json:"runs,omitempty"`
	// Unseen is set if some run's end was not seen, until the next countdown starts.
	Unseen bool `json:"unseen,omitempty"`
	// Announced is the deadline that an Event has warned of, in Unix time.
	Announced int64 `json:"announced,omitempty"`
	// Reminder is when to warn of it again, in Unix time. It is zero after the last warning.
	Reminder int64 `json:"reminder,omitempty"`
	// Warnings counts the Events that have warned of a deadline.
	Warnings int `json:"warnings,omitempty"`
	// Void is set if the deadline no longer counts: it passed while something blocked the deletion, or a mistake suspended it.
	Void bool `json:"void,omitempty"`
	// Mistake is set while a length of time is mistyped.
	Mistake Mistake `json:"mistyped,omitzero"`
}

// RunRecord is what counts of a run if it is deleted unseen.
type RunRecord struct {
	Name          string    `json:"name"`
	UID           types.UID `json:"uid"`
	Succeeded     bool      `json:"succeeded,omitempty"`
	KeepOnFailure bool      `json:"keepOnFailure,omitempty"`
	// Presumed is set once it has gone unseen, and been counted as such. A late watch may still bring its last state.
	Presumed bool `json:"presumed,omitempty"`
}

func (r RunRecord) identity() ownerref.Identity { return ownerref.Identity{Name: r.Name, UID: r.UID} }

// ParseRecord is nil for a text that we cannot have written.
func ParseRecord(text string) *Record {
	// That is room for 250 owners with long names.
	const longest, mostRuns = 96 << 10, 1000
	if text == "" || len(text) > longest || strings.Count(text, "{") > mostRuns {
		return nil
	}
	var record Record
	if json.Unmarshal([]byte(text), &record) != nil {
		return nil
	}
	return &record
}

// String is the form of RecordAnnotation.
func (r Record) String() string {
	// Strings and numbers always encode.
	text, _ := json.Marshal(r)
	return string(text)
}

// sameAs leaves out Claim, which is not worth a write of its own.
func (r Record) sameAs(other Record) bool {
	r.Claim = other.Claim
	return reflect.DeepEqual(r, other)
}

// AtAdmission is the record of a new claim that gets a hold.
func AtAdmission(c ownerref.Creation) *Record {
	u := ownerref.Usage{Namespace: c.Namespace, Workflows: map[types.UID]*ownerref.Workflow{c.Workflow.UID: c.Workflow}}
	return newRecord(u, c.Workflow.Identity)
}

// newRecord is for a claim that gets its hold. A run's success is left for the controller to confirm.
func newRecord(u ownerref.Usage, owners ...ownerref.Identity) *Record {
	record := &Record{Claim: u.Claim.UID}
	for _, owner := range owners {
		record.Runs = append(record.Runs, RunRecord{Name: owner.Name, UID: owner.UID, KeepOnFailure: keepsOnFailure(u.Namespace, u.Workflows[owner.UID])})
	}
	return record
}

func keepsOnFailure(namespace ownerref.Namespace, wf *ownerref.Workflow) bool {
	ownWish := wf != nil && wf.OnFailure.Set && !wf.OnFailure.Is(ownerref.Collect)
	return ownWish || namespace.KeepsFailedRuns()
}

// record builds one from the owners if none is stored, as on a claim that an earlier release held.
func (c Claim) record() Record {
	if c.Record != nil {
		return *c.Record
	}
	owners := c.Tethers()
	if len(owners) == 0 && c.Reason == ownerref.Tethered {
		owners = append(owners, c.Creator)
	}
	succeeded := c.Terms != nil && c.Terms.Succeeded
	var record Record
	for _, owner := range owners {
		record.Runs = append(record.Runs, RunRecord{Name: owner.Name, UID: owner.UID, Succeeded: succeeded})
	}
	return record
}

// OpenRuns are the runs of a held claim whose last state would still count.
func (c Claim) OpenRuns() []types.UID {
	if !c.Held() {
		return nil
	}
	var open []types.UID
	for _, run := range c.record().Runs {
		open = append(open, run.UID)
	}
	return open
}

// Lacks reports whether a deleted run's state has yet to be written into the claim's record.
func (c Claim) Lacks(last *Run) bool {
	return c.Held() && slices.ContainsFunc(c.record().Runs, func(run RunRecord) bool {
		return run.UID == last.UID && (!run.Presumed || last.End != Unseen)
	})
}

// isCopy reports whether a held claim's record was written on another claim.
func (f Facts) isCopy() bool {
	if f.Record != nil && f.Record.Claim != "" {
		return f.Record.Claim != f.Claim.UID
	}
	// An earlier release recorded no UID. Its countdown must have begun after the claim was made.
	terms := termsOf(f.Claim)
	yetToBegin := f.Claim.Reason != ownerref.Expiring || (terms.In != "" && terms.Since == 0)
	return !yetToBegin && terms.Since <= f.Claim.Created.Unix()
}
