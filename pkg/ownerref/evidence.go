package ownerref

import (
	"slices"
	"strings"
	"time"
)

// clockSkew is allowed because two clocks are compared: a node stamps a step's end, and the API server a claim's creation.
const clockSkew = 2 * time.Second

// Evidence is what is known, after the fact, about the step that made a claim.
// Tenants can write its sources, so only a person may act on it.
type Evidence struct {
	// Step is the likeliest creator, or nil.
	Step *Pod
	// Conclusive is set when it can be no other run.
	Conclusive bool
}

// Attempts finds the creators of claims among the steps of one namespace.
type Attempts struct {
	named   map[string][]*Pod
	unnamed []*Pod
}

// IndexAttempts keeps those pods that set out to create a claim.
func IndexAttempts(pods []Pod) Attempts {
	index := Attempts{named: map[string][]*Pod{}}
	for i := range pods {
		pod := &pods[i]
		if pod.Step == nil || pod.Step.Attempt == nil {
			continue
		}
		index.add(pod)
		// A manifest may hold several claims, and the step's Attempt is for the first.
		for _, ask := range pod.Asks[min(1, len(pod.Asks)):] {
			again, step := *pod, *pod.Step
			ask.Started, ask.Ended = step.Attempt.Started, step.Attempt.Ended
			again.Step, step.Attempt = &step, &ask
			index.add(&again)
		}
	}
	return index
}

func (a *Attempts) add(pod *Pod) {
	if name := pod.Step.Attempt.Name; name != "" {
		a.named[name] = append(a.named[name], pod)
	} else {
		a.unnamed = append(a.unnamed, pod)
	}
}

// Creator looks for a create step that was running when the claim appeared and asked for its name.
func (a Attempts) Creator(u Usage) Evidence {
	if named := matching(a.named[u.Claim.Name], u.Claim); len(named) > 0 {
		return Evidence{Step: named[0], Conclusive: ofOneRun(named)}
	}
	if u.Claim.GenerateName == "" && !u.Claim.HasDriverName() {
		return Evidence{}
	}
	candidates := matching(a.unnamed, u.Claim)
	if len(candidates) == 0 {
		return Evidence{}
	}
	// Several runs may have been making randomly named claims at that moment. The one that goes on to mount this claim made it.
	if knowing := slices.DeleteFunc(slices.Clone(candidates), func(step *Pod) bool { return !u.knownTo(step.Workflow) }); len(knowing) > 0 {
		return Evidence{Step: knowing[0], Conclusive: ofOneRun(knowing)}
	}
	return Evidence{Step: candidates[0]}
}

func (u Usage) knownTo(wf Identity) bool {
	return u.Claim.Creator.UID == wf.UID || slices.ContainsFunc(u.Pods, func(pod Pod) bool { return pod.Workflow.UID == wf.UID })
}

func matching(steps []*Pod, claim Claim) []*Pod {
	var found []*Pod
	for _, pod := range steps {
		if pod.Step.Attempt.spans(claim.Created) && pod.Step.asksFor(claim) {
			found = append(found, pod)
		}
	}
	return found
}

func (a *Attempt) spans(t time.Time) bool {
	return !t.Before(a.Started) && (a.Ended.IsZero() || !t.After(a.Ended.Add(clockSkew)))
}

func (s *Step) asksFor(claim Claim) bool {
	switch {
	case s.Attempt.Name != "":
		return s.Attempt.Name == claim.Name
	case s.RandomName, s.NameParameter != "":
		return strings.HasSuffix(claim.Name, s.Attempt.Suffix) && claim.HasDriverName()
	default:
		return claim.GenerateName != "" && s.Attempt.GenerateName == claim.GenerateName
	}
}

func ofOneRun(steps []*Pod) bool {
	return !slices.ContainsFunc(steps, func(pod *Pod) bool { return pod.Workflow.UID != steps[0].Workflow.UID })
}
