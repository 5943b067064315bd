package lifetime

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// DefaultLastNotice is the server's --last-notice.
const DefaultLastNotice = 24 * time.Hour

// Claim is a claim with its records. Each is nil if it is absent or unreadable.
type Claim struct {
	ownerref.Claim
	Record    *Record
	Signature *Signature
	// RunID and RunName are KFP's for the run that made it. They are empty for plain Argo.
	RunID, RunName string
}

// Run is a Workflow, and what was seen of its deletion.
type Run struct {
	ownerref.Workflow
	End End
}

// End is what was seen of a Workflow's deletion. Each value says more than the one before.
type End uint8

const (
	// Unseen is for a Workflow that still exists, or went while we were not looking.
	Unseen End = iota
	// Deleted means that its facts are its last state.
	Deleted
	// Orphaned means the same, and that it was deleted with --cascade=orphan.
	Orphaned
)

// Facts are all that a claim's lifetime depends on.
type Facts struct {
	ownerref.Usage
	Record    *Record
	Signature *Signature
	// Ends says what was seen of the deletion of each of Workflows.
	Ends map[types.UID]End
	// RunsGoBy is when the last of its runs will have been deleted, if that is known.
	RunsGoBy time.Time

	// LastNotice is the least warning that a claim gets when the server has missed something.
	LastNotice time.Duration
	// FreeSince is since when some replica has been able to delete, without a break. It is zero if this one cannot now.
	FreeSince time.Time
}

// Forecast is Of for those who only print the answer. They cannot see the server, so it is taken to be running.
func Forecast(f Facts, now time.Time) Life {
	f.Now = now
	f.LastNotice = DefaultLastNotice
	f.FreeSince = time.Unix(0, 0)
	// Someone who may not read the namespace is told the worst case.
	if f.Namespace.Name == "" {
		f.Namespace.Label = ownerref.Setting{Value: string(ownerref.ModeEnforce), Set: true}
	}
	return Of(f)
}

// Alone is the facts of a claim of which nothing else is known.
func (c Claim) Alone() Facts {
	return Facts{Usage: ownerref.Usage{Claim: c.Claim, Workflows: map[types.UID]*ownerref.Workflow{}}, Record: c.Record, Signature: c.Signature}
}

// Add makes a run one of the facts, unless it is nil.
func (f *Facts) Add(run *Run) {
	if run == nil {
		return
	}
	f.Workflows[run.UID] = &run.Workflow
	if run.End == Unseen {
		return
	}
	if f.Ends == nil {
		f.Ends = map[types.UID]End{}
	}
	f.Ends[run.UID] = run.End
}

// Stored is the claim with its records.
func (f Facts) Stored() Claim { return Claim{Claim: f.Claim, Record: f.Record, Signature: f.Signature} }

// review asks for releases and new owners only. Without the time, Review leaves countdowns alone.
func review(u ownerref.Usage) ownerref.Change {
	// The controller reads each new owner live. This keeps a release from waiting behind hundreds of reads.
	const mostNewOwners = 16
	u.Now = time.Time{}
	change := ownerref.Review(u)
	change.Add = change.Add[:min(len(change.Add), mostNewOwners)]
	return change
}
