package ownerref

import (
	"encoding/json"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Terms are the JSON of HoldAnnotation: what a countdown needs, recorded since the step and the Workflow will be gone by then.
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
	// Unproven names the owners that were not, with commas between. It is left empty for just the run that made the claim.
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
func (t Terms) Retention(claim Claim) Retention {
	return claim.Retention.or(Retention{For: t.In}.or(t.Step).or(t.Run).or(t.Namespace).Longer(t.Others))
}

// Length is how long a claim stays on these terms once its runs are deleted, as for Retention.After.
func (t Terms) Length(claim Claim) (_ time.Duration, known bool) {
	return t.Retention(claim).After(t.Succeeded)
}

func (t Terms) deadline() time.Time {
	return time.Unix(t.Since, 0).Add(max(time.Duration(t.Seconds)*time.Second, shortestCountdown))
}

// Postponed reports whether a person has put the claim's deadline off, which then outlasts its countdown.
func (c Claim) Postponed() bool {
	return c.Undated || c.Terms != nil && c.Expires.After(c.Terms.deadline())
}

// Terms brings the claim's record up to date with what can be seen now. A setting that is out of sight keeps its last value.
func (u Usage) Terms() Terms {
	var step, run, others Retention
	for _, pod := range u.Pods {
		if pod.Workflow.UID == u.Claim.Creator.UID {
			step = step.Longer(pod.Retention)
		} else {
			others = others.Longer(pod.Retention)
		}
	}
	runs := u.runs()
	for _, wf := range runs {
		if wf.UID == u.Claim.Creator.UID {
			run = wf.Retention
		} else {
			others = others.Longer(wf.Retention)
		}
	}
	terms := ptr.Deref(u.Claim.Terms, Terms{})
	terms.Step, terms.Others = terms.Step.raisedTo(step), terms.Others.raisedTo(others)
	terms.Run, terms.Namespace = run.or(terms.Run), u.Namespace.Retention.or(terms.Namespace)
	if terms.Retention(u.Claim).FailedFor == "" {
		terms.Succeeded, terms.Unproven = false, ""
		return terms
	}
	return terms.withOutcomes(u.Claim.Creator.Name, runs)
}

// raisedTo never shortens a record that several objects share, but lets a value that does not parse be mended.
func (r Retention) raisedTo(seen Retention) Retention {
	if r.Problem() != "" {
		return seen.or(r)
	}
	return r.Longer(seen)
}

// withOutcomes goes by name, so that a retry's success makes up for its run's failure and another run's does not.
func (t Terms) withOutcomes(creator string, runs []*Workflow) Terms {
	const longest = 512
	unproven := sets.New[string]()
	if t.Unproven != "" {
		unproven.Insert(strings.Split(t.Unproven, ",")...)
	} else if !t.Succeeded {
		unproven.Insert(creator)
	}
	failing := sets.New[string]()
	for _, wf := range runs {
		if unproven.Delete(wf.Name); !wf.Finished || wf.Failed {
			failing.Insert(wf.Name)
		}
	}
	unproven = unproven.Union(failing)
	switch t.Succeeded, t.Unproven = unproven.Len() == 0, strings.Join(sets.List(unproven), ","); {
	case t.Unproven == creator:
		t.Unproven = ""
	case len(t.Unproven) > longest:
		// No run has this name, so none can make up for it.
		t.Unproven = OtherPlaceholder
	}
	return t
}
