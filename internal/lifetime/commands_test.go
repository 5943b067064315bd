package lifetime_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// isUnowned leaves a claim with a reason, no owner and no run.
func isUnowned(reason ownerref.Reason) event {
	return func(w *world) {
		clear(w.runs)
		w.claim = lifetime.Claim{Claim: ownerref.Claim{Identity: w.claim.Identity, Namespace: w.claim.Namespace, Reason: reason, Creator: creator}}
	}
}

// expires is the plugin's command. A refusal takes the place of the claim's reason.
func expires(in string) event {
	return func(w *world) {
		by := lifetime.Signature{Before: &lifetime.Before{Reason: w.claim.Reason, Expires: w.claim.Expires}}
		if claim, refusal := lifetime.Expire(w.facts(), in, by, w.now); refusal.Needed() {
			w.claim.Reason = "refused: " + refusal.Release
		} else {
			w.claim = claim
		}
	}
}

func TestExpire(t *testing.T) {
	leaked, inTwoWeeks := isUnowned(ownerref.Untouched), expires("14d")
	unseen := atOnce(pauses, ends, resumes)
	runLives := func(w *world) { w.runs[creator.UID] = ownerref.Workflow{Identity: creator} }
	tell(t, map[string]story{
		"no record":                {[]event{leaked, inTwoWeeks}, "goes at 336h"},
		"its run is gone":          {[]event{isUnowned(ownerref.WorkflowGone), inTwoWeeks}, "goes at 336h"},
		"released":                 {[]event{isUnowned(ownerref.FailedRun), onFailure("keep"), inTwoWeeks}, "goes at 336h"},
		"its own longer keep-for":  {[]event{leaked, claimSays(forOnly("30d")), inTwoWeeks}, "goes at 720h"},
		"its own shorter keep-for": {[]event{leaked, claimSays(forOnly("0")), inTwoWeeks}, "goes at 336h"},
		"its own later date":       {[]event{leaked, typesDate(30 * day), inTwoWeeks}, "goes at 720h"},
		"the Namespace's keep-for": {[]event{leaked, namespaceSays(ownerref.Retention{For: "30d", FailedFor: "60d"}), inTwoWeeks}, "goes at 336h"},
		"no time at all":           {[]event{leaked, expires("0")}, "goes at 0h"},
		"and no server ran for it": {[]event{leaked, pauses, expires("0"), after(hour), resumes}, "goes at 1h"},
		"no server ran for a week": {[]event{leaked, pauses, inTwoWeeks, after(week), resumes}, "goes at 504h"},
		"a run uses it meanwhile":  {slices.Concat([]event{leaked, inTwoWeeks, after(week)}, visit(visitor, "")), "goes at 504h"},

		"its end was unseen":        {[]event{unseen, expires("1h")}, "goes at 1h"},
		"and its record says more":  {[]event{runSays(creator.UID, forOnly("30d")), unseen, expires("1h")}, "goes at 720h"},
		"or says that of failures":  {[]event{runSays(creator.UID, ownerref.Retention{FailedFor: "30d"}), unseen, expires("1h")}, "goes at 720h"},
		"or its Namespace does now": {[]event{unseen, namespaceSays(forOnly("30d")), expires("1h")}, "goes at 720h"},
		"a release left its date":   {[]event{typesDate(30 * day), isCloned, ends, cloneIsBound, expires("1h")}, "goes at 720h"},
		"or has a mistake":          {[]event{runSays(creator.UID, forOnly("forever")), unseen, expires("1h")}, "released as refused: invalid-policy"},

		"a mistyped keep-for":      {[]event{leaked, claimSays(forOnly("month")), inTwoWeeks}, "released as refused: invalid-policy"},
		"its run said keep":        {[]event{isUnowned(ownerref.Kept), inTwoWeeks}, "released as refused: kept"},
		"a cache may name it":      {[]event{isUnowned(ownerref.NotAVolumeStep), inTwoWeeks}, "released as refused: not-a-volume-step"},
		"a clone waits for it":     {[]event{leaked, isCloned, inTwoWeeks}, "released as refused: outlived-run"},
		"a stopped service has it": {[]event{leaked, aServiceNamesIt, inTwoWeeks}, "released as refused: used-by-service"},
		"its run lives":            {[]event{isUnowned(ownerref.Audit), runLives, inTwoWeeks}, "released as refused: disowned"},
	})
}

func TestExpiryIsCancelled_TheClaimIsAsItWas(t *testing.T) {
	for name, events := range map[string][]event{
		"a leaked claim": {isUnowned(ownerref.Audit), typesDate(day)},
		"an unseen end":  {runSays(creator.UID, forOnly("30d")), atOnce(pauses, ends, resumes)},
	} {
		w := newWorld().play(events...)
		before := w.claim
		got := lifetime.CancelExpiry(w.play(expires("14d")).claim)
		keptItsRecord := (got.Record == nil) == (before.Record == nil) && (got.Record == nil || reflect.DeepEqual(got.Record.Settings, before.Record.Settings))
		if got.Reason != before.Reason || !got.Expires.Equal(before.Expires) || len(got.Owners) > 0 || !keptItsRecord {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestKeepForShortens(t *testing.T) {
	aWeek := namespaceSays(forOnly("7d"))
	for name, row := range map[string]struct {
		events []event
		length time.Duration
		want   bool
	}{
		"a default claim":            {nil, 0, false},
		"less time after its run":    {[]event{aWeek}, day, true},
		"more time after its run":    {[]event{aWeek}, 2 * week, false},
		"before its deadline":        {[]event{aWeek, ends, after(5 * day)}, day, true},
		"after its deadline":         {[]event{aWeek, ends, after(5 * day)}, 3 * day, false},
		"before its last notice":     {[]event{mode("off"), ends}, hour, true},
		"a mistake gives no date":    {[]event{namespaceSays(forOnly("soon"))}, 52 * week, true},
		"nor does an unreadable one": {[]event{aWeek, ends, garblesDate}, 52 * week, true},
	} {
		w := newWorld().play(row.events...)
		if _, got := lifetime.KeepForShortens(w.facts(), row.length, w.now); got != row.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
