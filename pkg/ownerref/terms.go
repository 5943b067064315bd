package ownerref

import (
	"encoding/json"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Terms are the JSON of HoldAnnotation. They record what a countdown needs, since the step and the Workflow will be gone by then.
type Terms struct {
	// In is the length of time that "kubectl tether expire" gave. It counts as a keep-for, second only to the claim's own.
	In string `json:"in,omitempty"`
	// Step and Run are the settings of the run that made the claim.
	Step      Retention `json:"step,omitzero"`
	Run       Retention `json:"run,omitzero"`
	Namespace Retention `json:"namespace,omitzero"`
	// Others are the longest settings of any other run, or step of one, that has used it.
	Others Retention `json:"others,omitzero"`
	// Succeeded is set once every owner was seen to succeed. It is recorded only where keep-failed-for applies.
	Succeeded bool `json:"succeeded,omitempty"`
	// Unproven lists the names of the runs that have not been seen to succeed, with commas between.
	// If the only such run is the one that made the claim, it is left empty.
	Unproven string `json:"unproven,omitempty"`
	// Since is when the countdown began, in Unix time, and Seconds how long it was set for.
	Since   int64 `json:"since,omitempty"`
	Seconds int64 `json:"seconds,omitempty"`
}

// String is the form of HoldAnnotation.
func (t Terms) String() string {
	// Strings and numbers always encode.
	text, _ := json.Marshal(t)
	return string(text)
}

// Retention is what applies to a claim on these terms. The nearest setting wins, but another run's can only add time.
//
// A nearer setting does not hide a mistake, which may have meant "for ever". The one exception
// lets a person mend a claim whose run is gone: its own setting overrules a mistyped value.
func (t Terms) Retention(claim Claim) Retention {
	byExpire := Retention{For: t.In}
	nearest := byExpire.or(t.Step).or(t.Run).or(t.Namespace).Longer(t.Others)
	var typos Retention
	for _, recorded := range []Retention{t.Step, t.Run, t.Namespace, t.Others} {
		nearest = nearest.Longer(recorded.only(isMistyped))
		typos = typos.or(recorded.only(isMistypedKey))
	}
	return typos.or(claim.Retention).or(nearest)
}

// Length is how long a claim stays on these terms once its runs are deleted, as for Retention.After.
func (t Terms) Length(claim Claim) (_ time.Duration, known bool) {
	return t.Retention(claim).After(t.Succeeded)
}

// startedAt rounds up to the next second, so that the claim gets its whole time.
func (t Terms) startedAt(now time.Time, length time.Duration) Terms {
	t.Since = now.Unix() + 1
	t.Seconds = int64(length.Seconds())
	return t
}

func (t Terms) start() time.Time { return time.Unix(t.Since, 0) }

func (t Terms) deadline() time.Time {
	length := time.Duration(t.Seconds) * time.Second
	return t.start().Add(max(length, shortestCountdown))
}

// raisedPast reports whether the settings have been raised since the countdown began, so far that they reach past a deadline.
// A setting that is lowered never brings a deadline forward.
func (t Terms) raisedPast(deadline time.Time, length time.Duration) bool {
	raised := int64(length.Seconds()) > t.Seconds
	return raised && t.start().Add(length).After(deadline)
}

// Terms brings the claim's record up to date with what can be seen now. A setting that is out of sight keeps its last value.
func (u Usage) Terms() Terms {
	runs := u.runs()
	seen := u.settingsInSight(runs)

	terms := ptr.Deref(u.Claim.Terms, Terms{})
	terms.Step = terms.Step.raisedTo(seen.Step)
	terms.Others = terms.Others.raisedTo(seen.Others)
	terms.Run = seen.Run.or(terms.Run)
	terms.Namespace = seen.Namespace.or(terms.Namespace)

	if terms.Retention(u.Claim).FailedFor == "" {
		terms.Succeeded = false
		terms.Unproven = ""
		return terms
	}
	return terms.withOutcomes(u.Claim.Creator.Name, runs)
}

// settingsInSight sorts the settings of the objects around the claim by how near they are to it.
func (u Usage) settingsInSight(runs []*Workflow) Terms {
	creator := u.Claim.Creator.UID
	seen := Terms{Namespace: u.Namespace.Retention}
	for _, pod := range u.Pods {
		if pod.Workflow.UID == creator {
			seen.Step = seen.Step.Longer(pod.Retention)
		} else {
			seen.Others = seen.Others.Longer(pod.Retention)
		}
	}
	for _, wf := range runs {
		if wf.UID == creator {
			seen.Run = wf.Retention
		} else {
			seen.Others = seen.Others.Longer(wf.Retention)
		}
	}
	return seen
}

// raisedTo updates a record that several objects share. It never shortens it, since the
// object with the longest setting may be gone. Only a mistyped value is replaced.
func (r Retention) raisedTo(seen Retention) Retention {
	if r.Problem() != "" {
		return seen.or(r)
	}
	return r.Longer(seen)
}

// withOutcomes records which runs have not succeeded. It goes by name, so that
// a retry's success makes up for its run's failure, and another run's does not.
func (t Terms) withOutcomes(creator string, runs []*Workflow) Terms {
	unproven := t.unprovenRuns(creator)
	for _, wf := range runs {
		unproven.Delete(wf.Name)
	}
	for _, wf := range runs {
		if !wf.Finished || wf.Failed {
			unproven.Insert(wf.Name)
		}
	}
	t.Succeeded = unproven.Len() == 0
	t.Unproven = joinUnproven(unproven, creator)
	return t
}

func (t Terms) unprovenRuns(creator string) sets.Set[string] {
	switch {
	case t.Unproven != "":
		return sets.New(strings.Split(t.Unproven, ",")...)
	case t.Succeeded:
		return sets.New[string]()
	default:
		return sets.New(creator)
	}
}

func joinUnproven(runs sets.Set[string], creator string) string {
	// tooMany stands for a list that is too long to store. No run has that name, so none can make up for it.
	const longest, tooMany = 512, "*"
	names := strings.Join(sets.List(runs), ",")
	switch {
	case names == creator:
		return ""
	case len(names) > longest:
		return tooMany
	default:
		return names
	}
}
