package ownerref

import (
	"testing"
	"time"
)

func TestCreator(t *testing.T) {
	const random = "0b7a3c52-6d1e-4f7b-9a55-3f0c1de2a901-data"
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	step := func(wf Identity, attempt Attempt) Pod {
		return Pod{Workflow: wf, Step: &Step{RandomName: attempt.Suffix != "", Attempt: &attempt}}
	}
	for name, row := range map[string]struct {
		claim      string
		steps      []Pod
		mountedBy  Identity
		want       Identity
		conclusive bool
	}{
		"named":                  {claim: "a", steps: []Pod{step(other, Attempt{Name: "b"}), step(run, Attempt{Name: "a", Started: now})}, want: run, conclusive: true},
		"claim is older":         {claim: "a", steps: []Pod{step(run, Attempt{Name: "a", Started: now.Add(time.Second)})}},
		"claim was made again":   {claim: "a", steps: []Pod{step(run, Attempt{Name: "a", Ended: now.Add(-time.Minute)})}},
		"two runs asked for it":  {claim: "a", steps: []Pod{step(run, Attempt{Name: "a"}), step(other, Attempt{Name: "a"})}, want: run},
		"random, not mounted":    {claim: random, steps: []Pod{step(run, Attempt{Suffix: "-data"})}, want: run},
		"random, mounted":        {claim: random, steps: []Pod{step(other, Attempt{Suffix: "-data"}), step(run, Attempt{Suffix: "-data"})}, mountedBy: run, want: run, conclusive: true},
		"random, another suffix": {claim: random, steps: []Pod{step(run, Attempt{Suffix: "-model"})}, mountedBy: run},
		"name unknown":           {claim: random, steps: []Pod{step(run, Attempt{})}, mountedBy: run},
	} {
		got := IndexAttempts(row.steps).Creator(Usage{Claim: Claim{Identity: Identity{Name: row.claim}, Created: now}, Pods: []Pod{{Workflow: row.mountedBy}}})
		var creator Identity
		if got.Step != nil {
			creator = got.Step.Workflow
		}
		if creator != row.want || got.Conclusive != row.conclusive {
			t.Errorf("%s: got %v, conclusive %t", name, creator, got.Conclusive)
		}
	}
}

func TestStepLeftNoTrace_ItsTemplateStillCounts(t *testing.T) {
	for want, template := range map[Reason]Template{Tethered: {}, CacheableStep: {CacheEnabled: true}, Kept: {PodPolicy: set("keep")}} {
		u := usage()
		u.Namespace, u.Claim = creation().Namespace, creation().Claim
		template.Claim.Name = "{{workflow.name}}-data"
		u.Workflows[run.UID].Templates = []Template{template}
		if got := Adopt(u, AssumedStep(u.Workflows[run.UID], u.Claim)).Reason; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
