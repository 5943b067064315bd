package ownerref

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const day = 24 * time.Hour

func TestParseDuration(t *testing.T) {
	const invalid = -1
	for value, want := range map[string]time.Duration{
		"0": 0, "90m": 90 * time.Minute, " 90M\r\n": 90 * time.Minute, "72H": 3 * day, "7d": 7 * day, "2w": 14 * day, "1d12h": 36 * time.Hour,
		"": invalid, "7": invalid, "-1h": invalid, "1.5d": invalid, "7 days": invalid, "6M": invalid, "18M": invalid, "999999999999d": invalid,
	} {
		t.Run(value, func(t *testing.T) {
			if got, err := ParseDuration(value); (err != nil) != (want == invalid) || err == nil && got != want {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
}

func TestReviewOfAHold(t *testing.T) {
	now, team := time.Unix(1_000_000, 0), Identity{Name: "team", UID: "uid-team"}
	week := Retention{For: "7d"}
	recorded := Terms{Namespace: week}
	hold := func(u *Usage) { u.Claim.Owners, u.Claim.Terms = append(u.Claim.Owners, Hold(team)), new(recorded) }
	orphan := func(u *Usage) {
		hold(u)
		u.Claim.Owners, u.Pods = u.Claim.Owners[1:], nil
		delete(u.Workflows, run.UID)
	}
	expiring := func(left time.Duration, more func(*Usage)) func(*Usage) {
		return func(u *Usage) {
			orphan(u)
			u.Claim.Reason, u.Claim.Expires = Expiring, now.Add(left)
			u.Claim.Terms.Since, u.Claim.Terms.Seconds = now.Add(left-7*day).Unix(), int64((7 * day).Seconds())
			if more != nil {
				more(u)
			}
		}
	}
	starts := func(terms Terms, length time.Duration) Change {
		terms.Since, terms.Seconds = now.Unix()+1, int64(length.Seconds())
		return Change{Terms: &terms, Expires: now.Add(time.Second + max(length, shortestCountdown))}
	}
	failures := Retention{For: "7d", FailedFor: "2w"}
	for name, row := range map[string]struct {
		change func(*Usage)
		want   Change
	}{
		"the setting comes later":    {func(*Usage) {}, Change{Terms: &recorded}},
		"held and recorded":          {hold, Change{}},
		"the hold was removed":       {func(u *Usage) { u.Claim.Terms = &recorded }, Change{}},
		"a pod outlives the run":     {func(u *Usage) { hold(u); u.Workflows[run.UID].Finished = true }, Change{Release: OutlivedRun, Pod: mounter}},
		"the Workflow has a setting": {func(u *Usage) { hold(u); u.Workflows[run.UID].Retention.For = "1h" }, Change{Terms: &Terms{Run: Retention{For: "1h"}, Namespace: week}}},
		"success is recorded": {func(u *Usage) {
			hold(u)
			u.Namespace.Retention, u.Workflows[run.UID].Finished, u.Pods = failures, true, nil
		}, Change{Terms: &Terms{Namespace: failures, Succeeded: true}}},
		"the Workflow is gone":       {orphan, starts(recorded, 7*day)},
		"the nearest setting wins":   {func(u *Usage) { orphan(u); u.Claim.Retention.For = "0" }, starts(recorded, 0)},
		"the setting is gone too":    {func(u *Usage) { orphan(u); u.Namespace.Retention = Retention{} }, starts(recorded, 7*day)},
		"not seen to succeed":        {func(u *Usage) { orphan(u); u.Claim.Retention.FailedFor = "2w" }, starts(recorded, 14*day)},
		"a failure is never shorter": {func(u *Usage) { orphan(u); u.Claim.Retention.FailedFor = "1h" }, starts(recorded, 7*day)},
		"a value does not parse":     {func(u *Usage) { orphan(u); u.Claim.Retention.For = "week" }, Change{}},
		"someone else owns it": {func(u *Usage) {
			orphan(u)
			u.Claim.Owners = append(u.Claim.Owners, metav1.OwnerReference{Kind: "ConfigMap"})
		}, Change{}},
		"a person set a later date":         {func(u *Usage) { orphan(u); u.Claim.Expires = now.Add(9 * day) }, Change{Terms: starts(recorded, 7*day).Terms, Expires: now.Add(9 * day)}},
		"or an unreadable one":              {func(u *Usage) { orphan(u); u.Claim.Undated = true }, Change{}},
		"its Workflow lives":                {func(u *Usage) { orphan(u); u.Workflows[run.UID] = &Workflow{Identity: run} }, Change{Release: Disowned}},
		"counting down":                     {expiring(day, nil), Change{Revisit: now.Add(day)}},
		"the setting is lowered":            {expiring(day, func(u *Usage) { u.Claim.Retention.For = "0" }), Change{Revisit: now.Add(day)}},
		"time is up":                        {expiring(0, nil), Change{Delete: true}},
		"but a pod runs":                    {expiring(0, func(u *Usage) { u.Pods = []Pod{{Identity: mounter}} }), Change{Release: OutlivedRun, Pod: mounter}},
		"but the run's own pod lingers":     {expiring(0, func(u *Usage) { u.Pods = []Pod{{Identity: mounter, Workflow: run}} }), Change{}},
		"but the hold is another Namespace": {expiring(0, func(u *Usage) { u.Claim.UID, u.Claim.Namespace = "uid-claim", "elsewhere" }), Change{}},
		"but a Job waits":                   {expiring(0, func(u *Usage) { u.Consumers = []Consumer{{Task: true}} }), Change{Release: OutlivedRun, Consumer: &Consumer{Task: true}}},
		"but the deadline is garbled":       {expiring(0, func(u *Usage) { u.Claim.Expires = time.Time{} }), Change{}},
		"but it has no hold":                {expiring(0, func(u *Usage) { u.Claim.Owners = nil }), Change{}},
		"but it says keep":                  {expiring(0, func(u *Usage) { u.Claim.Policy = set("keep") }), Change{Release: Kept}},
		"but a run wants it":                {expiring(0, func(u *Usage) { u.Pods = []Pod{{Workflow: other}} }), Change{Add: []Identity{other}, Terms: &recorded}},
		"but the setting is raised": {expiring(0, func(u *Usage) { u.Claim.Retention.For = "8d" }), Change{
			Terms: &Terms{Namespace: week, Since: now.Add(-7 * day).Unix(), Seconds: int64((8 * day).Seconds())}, Expires: now.Add(day),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			u := usage()
			u.Now, u.Namespace = now, Namespace{Identity: team, Retention: week}
			row.change(&u)
			if diff := cmp.Diff(row.want, Review(u)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestASecondRunComesAndGoes_TheTimeIsNeverCutShort(t *testing.T) {
	const retry = "same name"
	for name, row := range map[string]struct {
		namespace, first, second, secondStep Retention
		firstFails                           bool
		want                                 time.Duration
	}{
		"shorter than the first's":      {first: Retention{For: "30d"}, second: Retention{For: "0"}, want: 30 * day},
		"shorter than the Namespace's":  {namespace: Retention{For: "30d"}, second: Retention{For: "0"}, want: 30 * day},
		"its step's is shorter":         {first: Retention{For: "30d"}, secondStep: Retention{For: "0"}, want: 30 * day},
		"longer":                        {first: Retention{For: "1d"}, second: Retention{For: "2d"}, want: 2 * day},
		"both succeed":                  {first: Retention{For: "1d", FailedFor: "7d"}, want: day},
		"it only looks at a failed run": {first: Retention{For: "1d", FailedFor: "7d"}, firstFails: true, want: 7 * day},
		retry:                           {first: Retention{For: "1d", FailedFor: "7d"}, firstFails: true, want: day},
	} {
		t.Run(name, func(t *testing.T) {
			u := usage()
			u.Namespace.Retention, u.Claim.Creator = row.namespace, run
			pass := func(wf *Workflow, step Retention) {
				u.Claim.Owners, u.Workflows = []metav1.OwnerReference{Reference(wf.Identity, false)}, map[types.UID]*Workflow{wf.UID: wf}
				u.Pods = []Pod{{Workflow: wf.Identity, Retention: step}}
				u.Claim.Terms = new(u.Terms())
				wf.Finished = true
				u.Claim.Terms = new(u.Terms())
			}
			pass(&Workflow{Identity: run, Retention: row.first, Failed: row.firstFails}, Retention{})
			second := &Workflow{Identity: other, Retention: row.second}
			if name == retry {
				second.Name = run.Name
			}
			pass(second, row.secondStep)
			if got, _ := u.Claim.Terms.Length(u.Claim); got != row.want {
				t.Errorf("got %s from %s, want %s", got, u.Claim.Terms, row.want)
			}
		})
	}
}
