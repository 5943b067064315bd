package ownerref

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestExpire(t *testing.T) {
	const day = 24 * time.Hour
	now, run := time.Unix(1_800_000_000, 0), Identity{Name: "run", UID: "run-uid"}
	recorded := func(reason Reason) func(*Usage) {
		return func(u *Usage) { u.Claim.Reason, u.Claim.Creator = reason, run }
	}
	for name, row := range map[string]struct {
		change  func(*Usage)
		refusal Reason
		after   time.Duration
	}{
		"no record":                  {change: func(*Usage) {}, after: 14 * day},
		"its run is gone":            {change: recorded(WorkflowGone), after: 14 * day},
		"released":                   {change: recorded(FailedRun), after: 14 * day},
		"its own longer keep-for":    {change: func(u *Usage) { u.Claim.Retention.For = "30d" }, after: 30 * day},
		"its own shorter keep-for":   {change: func(u *Usage) { u.Claim.Retention.For = "0" }, after: 14 * day},
		"the namespace's keep-for":   {change: func(u *Usage) { u.Namespace.Retention = Retention{"30d", "60d"} }, after: 14 * day},
		"an old, unreadable date":    {change: func(u *Usage) { u.Claim.Undated = true }, after: 14 * day},
		"a mistyped keep-for":        {change: func(u *Usage) { u.Claim.Retention.For = "month" }, refusal: InvalidPolicy},
		"its run said keep":          {change: recorded(Kept), refusal: Kept},
		"its namespace says keep":    {change: func(u *Usage) { u.Namespace.Policy = Setting{Value: Keep, Set: true} }, refusal: Kept},
		"a cache names it":           {change: func(u *Usage) { recorded(CacheableStep)(u); u.Claim.Policy = Setting{Value: Tether, Set: true} }, refusal: CacheableStep},
		"a cache may name it":        {change: recorded(NotAVolumeStep), refusal: NotAVolumeStep},
		"a pod is at work on it":     {change: func(u *Usage) { u.Pods = []Pod{{Identity: Identity{Name: "pod", UID: "pod-uid"}}} }, refusal: OutlivedRun},
		"a stopped service has it":   {change: func(u *Usage) { u.Consumers = []Consumer{{Kind: "Deployment"}} }, refusal: UsedByService},
		"the run that made it lives": {change: func(u *Usage) { recorded(Audit)(u); u.Workflows[run.UID] = &Workflow{Identity: run} }, refusal: Disowned},
	} {
		t.Run(name, func(t *testing.T) {
			u := Usage{Namespace: Namespace{Identity: Identity{Name: "team", UID: "team-uid"}}, Workflows: map[types.UID]*Workflow{}, Now: now}
			row.change(&u)
			change := Expire(u, "14d")
			if change.Release != row.refusal || row.refusal == "" && !change.Expires.Equal(now.Add(row.after)) {
				t.Fatalf("got %+v", change)
			}
			if row.refusal != "" {
				return
			}
			// The controller announces that deadline once, and then waits for it.
			deadline := change.Expires
			u.Claim.Reason, u.Claim.Owners, u.Claim.Undated = Expiring, []metav1.OwnerReference{Hold(u.Namespace.Identity)}, false
			u.Claim.Terms, u.Claim.Expires = change.Terms, deadline
			late := u
			late.Now = deadline.Add(-time.Hour)
			if warned := Review(late); !warned.Expires.Equal(late.Now.Add(14 * day)) {
				t.Errorf("a controller that comes back an hour before the deadline does %+v", warned)
			}
			announced := Review(u)
			u.Claim.Terms = announced.Terms
			if waiting := Review(u); !announced.Expires.Equal(deadline) || waiting.Needed() || !waiting.Revisit.Equal(deadline) {
				t.Errorf("the controller does %+v, and then %+v", announced, waiting)
			}
		})
	}
}
