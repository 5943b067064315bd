package lifetime_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var (
	visitor, secondVisitor = ownerref.Identity{Name: "visitor", UID: "run-1"}, ownerref.Identity{Name: "second", UID: "run-2"}
	namesake               = ownerref.Identity{Name: creator.Name, UID: "run-1"}

	succeeds, fails, ends = finishes(creator.UID, true), finishes(creator.UID, false), isDeleted(creator.UID)
)

// fate lets a year pass, and says what has become of the claim. Times count from the start, to the hour.
func fate(w *world) string {
	w.pass(365 * day)
	switch {
	case w.isGone() && len(w.warnings) == 0:
		return fmt.Sprintf("goes at %.0fh, silently", w.goneAt.Sub(epoch).Hours())
	case w.isGone():
		return fmt.Sprintf("goes at %.0fh", w.goneAt.Sub(epoch).Hours())
	case len(w.claim.Owners) == 0:
		return "released as " + string(w.claim.Reason)
	default:
		return "waits: " + string(w.life().Blocker)
	}
}

type story struct {
	events []event
	want   string
}

func tell(t *testing.T, stories map[string]story) {
	t.Helper()
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			if got := fate(newWorld().play(s.events...)); got != s.want {
				t.Errorf("got %q, want %q", got, s.want)
			}
		})
	}
}

func visit(run ownerref.Identity, says string) []event {
	return []event{visits(run, forOnly(says)), finishes(run.UID, true), isDeleted(run.UID)}
}

func TestDefaultClaim(t *testing.T) {
	runSaysKeep := editRun(creator.UID, func(run *ownerref.Workflow) { run.Policy = set("keep") })
	tell(t, map[string]story{
		"its run exists":                  {nil, "waits: run-exists"},
		"its run is deleted":              {[]event{ends}, "goes at 0h, silently"},
		"a restart cannot make it missed": {[]event{ends, pauses, after(hour), resumes}, "goes at 1h, silently"},
		"a finalizer holds its run up":    {[]event{lingers(creator.UID)}, "waits: run-exists"},
		"and that ends during a pause":    {[]event{lingers(creator.UID), pauses, ends, after(hour), resumes}, "goes at 1h, silently"},
		"the collector is behind":         {[]event{collectorFreezes, ends, pauses, after(hour), resumes, collectorThaws}, "goes at 1h, silently"},
		"off":                             {[]event{mode("off"), ends}, "waits: not-enforced"},
		"audit, and then enforce":         {[]event{mode("audit"), ends, after(2 * hour), mode("enforce")}, "goes at 26h"},
		"audit still releases":            {[]event{mode("audit"), ends, saysKeep}, "released as kept"},
		"a pause":                         {[]event{pauses, ends}, "waits: end-unseen"},
		"keep during a pause":             {[]event{ends, pauses, saysKeep, after(day), resumes}, "released as kept"},
		"a service during a pause":        {[]event{ends, pauses, aServiceNamesIt, after(day), resumes}, "released as used-by-service"},
		"keep as its run is deleted":      {[]event{atOnce(runSaysKeep, ends)}, "released as kept"},
		"one of two runs says that":       {[]event{visits(visitor, forOnly("")), atOnce(runSaysKeep, ends)}, "released as kept"},
		"a date 30 days ahead":            {[]event{typesDate(30 * day), ends}, "goes at 720h"},
		"an unbound clone":                {[]event{isCloned, ends}, "released as outlived-run"},
		"someone else's owner":            {[]event{getsAnotherOwner, ends}, "waits: other-owner"},
		"a copy of its YAML":              {[]event{ends, isCopied}, "released as copied"},
		"a person removes its run":        {[]event{removesOwner(creator.UID)}, "released as disowned"},
		"its run is orphaned":             {[]event{isOrphaned(creator.UID)}, "released as disowned"},
		"one of two runs is orphaned":     {[]event{visits(visitor, forOnly("")), isOrphaned(creator.UID), isDeleted(visitor.UID)}, "goes at 0h, silently"},
		"a person removes the hold":       {[]event{removesOwner("team-uid"), mode("off"), ends}, "goes at 0h, silently"},
	})
}

func TestEndThatNobodySaw(t *testing.T) {
	unseen := atOnce(pauses, ends, resumes)
	tell(t, map[string]story{
		"the claim is released":        {[]event{succeeds, unseen}, "released as end-unseen"},
		"even if another run is left":  {[]event{visits(visitor, forOnly("")), unseen}, "released as end-unseen"},
		"on-failure was on record":     {[]event{onFailure("keep"), pauses, onFailure("collect"), unseen}, "released as failed-run"},
		"on-failure came meanwhile":    {[]event{pauses, onFailure("keep"), unseen}, "released as failed-run"},
		"on-failure, but it succeeded": {[]event{onFailure("keep"), succeeds, unseen}, "released as end-unseen"},
		"keep --for does not hide it":  {[]event{pauses, ends, keepsFor("1h"), resumes}, "released as end-unseen"},
	})
}

func TestLengths(t *testing.T) {
	aWeek, failures := namespaceSays(forOnly("7d")), namespaceSays(ownerref.Retention{For: "1h", FailedFor: "2w"})
	retry := []event{retries("run-1"), finishes("run-1", true), isDeleted("run-1")}
	tell(t, map[string]story{
		"the Namespace's":                {[]event{aWeek, ends}, "goes at 168h"},
		"part of a second":               {[]event{namespaceSays(forOnly("1h500ms")), ends}, "goes at 1h"},
		"the nearest wins":               {[]event{aWeek, runSays(creator.UID, forOnly("1h")), ends}, "goes at 1h"},
		"the longest of the steps":       {[]event{stepSays(creator.UID, "a", forOnly("3h")), stepGoes("a"), stepSays(creator.UID, "b", forOnly("1h")), ends}, "goes at 3h"},
		"lowered before the end":         {[]event{aWeek, namespaceSays(forOnly("1h")), ends}, "goes at 1h"},
		"removed before the end":         {[]event{aWeek, namespaceSays(forOnly("")), ends}, "goes at 168h"},
		"removed, to get a longer one":   {[]event{aWeek, runSays(creator.UID, forOnly("1h")), runSays(creator.UID, forOnly("")), ends}, "goes at 168h"},
		"raised in the countdown":        {[]event{aWeek, ends, after(day), namespaceSays(forOnly("8d"))}, "goes at 192h"},
		"raised in a silent one":         {[]event{ends, aWeek}, "goes at 168h"},
		"lowered in the countdown":       {[]event{aWeek, ends, after(day), namespaceSays(forOnly("0"))}, "goes at 168h"},
		"lowered, and then a visit":      {slices.Concat([]event{aWeek, ends, namespaceSays(forOnly("0"))}, visit(visitor, "")), "goes at 168h"},
		"a visit outlasts the date":      {[]event{aWeek, ends, namespaceSays(forOnly("0")), visits(visitor, forOnly("")), after(2 * week), isDeleted(visitor.UID)}, "goes at 336h"},
		"a visitor adds time":            {slices.Concat([]event{aWeek}, visit(visitor, "2w"), []event{ends}), "goes at 336h"},
		"a visitor takes none":           {slices.Concat([]event{aWeek}, visit(visitor, "0"), []event{ends}), "goes at 168h"},
		"keep --for overrules a visitor": {slices.Concat(visit(visitor, "2w"), []event{ends, keepsFor("1h")}), "goes at 1h"},

		"its run succeeds":                  {[]event{failures, succeeds, ends}, "goes at 1h"},
		"its run fails":                     {[]event{failures, fails, ends}, "goes at 336h"},
		"its run is deleted as it runs":     {[]event{failures, ends}, "goes at 336h"},
		"the same, under on-failure":        {[]event{onFailure("keep"), ends}, "released as failed-run"},
		"keep --for overrules a failure":    {[]event{failures, fails, ends, keepsFor("2h")}, "goes at 2h"},
		"a retry succeeds, after the date":  {slices.Concat([]event{failures, fails, ends, retry[0], after(3 * week)}, retry[1:]), "goes at 505h"},
		"a retry succeeds, before the date": {slices.Concat([]event{failures, fails, ends}, retry), "goes at 336h"},
		"a namesake makes up for nothing": {
			[]event{failures, fails, ends, visits(namesake, forOnly("")), after(3 * week), finishes(namesake.UID, true), isDeleted(namesake.UID)}, "goes at 840h",
		},
	})
}

func TestMistakes(t *testing.T) {
	typo, none := forOnly("forever"), forOnly("")
	tell(t, map[string]story{
		"on the Namespace":          {[]event{namespaceSays(typo), ends}, "waits: mistyped"},
		"behind a nearer value":     {[]event{namespaceSays(typo), runSays(creator.UID, forOnly("1h")), ends}, "waits: mistyped"},
		"in a key":                  {[]event{claimSays(ownerref.Retention{For: "1h", WrongKey: "pvc-tether/keepfor"}), ends}, "waits: mistyped"},
		"mended before the end":     {[]event{namespaceSays(typo), namespaceSays(forOnly("1h")), ends}, "goes at 1h"},
		"mended after it":           {[]event{namespaceSays(typo), ends, after(2 * hour), namespaceSays(forOnly("0"))}, "goes at 26h"},
		"mended just in time":       {[]event{namespaceSays(forOnly("3h")), ends, namespaceSays(typo), after(2 * hour), namespaceSays(forOnly("3h"))}, "goes at 26h"},
		"removed":                   {[]event{namespaceSays(forOnly("7d")), namespaceSays(typo), namespaceSays(none), ends}, "goes at 168h"},
		"removed, with none before": {[]event{namespaceSays(typo), namespaceSays(none), ends}, "goes at 24h"},
		"the next run says 3s":      {slices.Concat(visit(visitor, "forever"), visit(secondVisitor, "3s"), []event{ends}), "waits: mistyped"},
		"the next step says 3s":     {[]event{stepSays(creator.UID, "a", typo), stepGoes("a"), stepSays(creator.UID, "b", forOnly("3s")), ends}, "waits: mistyped"},
		"another's is mended": {
			slices.Concat([]event{namespaceSays(forOnly("soon"))}, visit(visitor, "forever"), []event{namespaceSays(forOnly("3s")), ends}), "waits: mistyped",
		},
		"keep --for ends the wait": {[]event{runSays(creator.UID, ownerref.Retention{FailedFor: "soon"}), ends, keepsFor("3d")}, "goes at 72h"},
	})
}

func TestDates(t *testing.T) {
	inTwoHours := atOnce(namespaceSays(forOnly("2h")), ends)
	tell(t, map[string]story{
		"a later one is typed":      {[]event{inTwoHours, typesDate(5 * hour)}, "goes at 5h"},
		"an earlier one is typed":   {[]event{inTwoHours, typesDate(hour)}, "goes at 1h"},
		"keep --for 0":              {[]event{inTwoHours, keepsFor("0")}, "goes at 0h"},
		"a wrong year":              {[]event{inTwoHours, typesDate(-365 * day)}, "goes at 24h"},
		"a wrong year, at length 0": {[]event{typesDate(-365 * day), ends}, "goes at 24h"},
		"no date at all":            {[]event{inTwoHours, garblesDate}, "waits: unreadable-date"},
		"and then one that is":      {[]event{inTwoHours, garblesDate, typesDate(hour)}, "goes at 1h"},
		"it is missed in a pause":   {[]event{inTwoHours, pauses, after(3 * hour), resumes}, "goes at 27h"},
		"a pause ends before it":    {[]event{inTwoHours, pauses, after(hour), resumes}, "goes at 2h"},
	})
}

func TestClaimThatWasLetGo_IsTakenBackWhileTheCollectorIsBehind(t *testing.T) {
	letGo := []event{ends, collectorFreezes, after(10 * time.Second)}
	if w := newWorld().play(letGo...); !w.claim.IsLetGo() || len(w.claim.Owners) != 1 || w.claim.Owners[0] != ownerref.Reference(creator, false) {
		t.Fatalf("it has the owners %+v", w.claim.Owners)
	}
	stories := map[string]story{
		"nothing happens":       {nil, "goes at 0h, silently"},
		"the server restarts":   {[]event{pauses, resumes}, "goes at 0h, silently"},
		"keep":                  {[]event{saysKeep}, "released as kept"},
		"keep --for":            {[]event{keepsFor("3h")}, "goes at 3h"},
		"a run joins":           {[]event{visits(visitor, forOnly(""))}, "waits: run-exists"},
		"off":                   {[]event{mode("off")}, "waits: not-enforced"},
		"a setting is raised":   {[]event{namespaceSays(forOnly("3h"))}, "goes at 3h"},
		"its checks grow stale": {[]event{after(10 * time.Minute)}, "goes at 24h"},
	}
	for name, s := range stories {
		stories[name] = story{slices.Concat(letGo, s.events, []event{collectorThaws}), s.want}
	}
	tell(t, stories)
}

func TestDefaultClaim_TakesAtMostThreePatches(t *testing.T) {
	w := newWorld()
	var actions []string
	w.watch = func(_ *world, _ lifetime.Claim, action lifetime.Action) {
		actions = append(actions, fmt.Sprintf("%T", action))
	}
	w.play(succeeds, collectorFreezes, ends, collectorThaws, after(time.Minute))
	if want := []string{"lifetime.Schedule", "lifetime.Remember", "lifetime.LetGo"}; !slices.Equal(actions, want) || !w.isGone() {
		t.Errorf("got %v", actions)
	}
}

func TestOlderClaim_GetsItsHoldOnlyWhileItsRunExists(t *testing.T) {
	unheld := func(w *world) { w.claim.Owners, w.claim.Record, w.claim.HadHold = w.claim.Owners[:1], nil, false }
	if w := newWorld().play(atOnce(mode("off"), unheld)); !w.claim.Held() {
		t.Error("it got none")
	}
	if w := newWorld().play(atOnce(collectorFreezes, unheld, ends)); w.claim.Held() {
		t.Error("it got one")
	}
}

func TestWorkflowsAreNoLongerServed_TheServerDeletes(t *testing.T) {
	f := newWorld().play(ends).facts()
	f.Now, f.WorkflowsNotServed = f.Now.Add(time.Minute), true
	if got := lifetime.Of(f).Next; got != (lifetime.Delete{}) {
		t.Errorf("got %#v", got)
	}
}

func TestMonthLongCountdown_WarnsAtItsStartAndAWeekADayAndAnHourBefore(t *testing.T) {
	var ahead []time.Duration
	for _, w := range newWorld().play(namespaceSays(forOnly("30d")), ends, after(31*day)).warnings {
		ahead = append(ahead, w.date.Sub(w.at))
	}
	if want := []time.Duration{30 * day, week, day, hour}; !slices.Equal(ahead, want) {
		t.Errorf("warned %v before the deadline, want %v", ahead, want)
	}
}

func TestHundredsOfObjects_TheRecordStaysSmallAndLosesNoTime(t *testing.T) {
	many := func(says func(i int) string) (events []event) {
		for i := range 300 {
			run := ownerref.Identity{Name: fmt.Sprint("run-", i+1), UID: types.UID(fmt.Sprint("run-", i+1))}
			events = append(events, visits(run, forOnly(says(i))), finishes(run.UID, i != 0), isDeleted(run.UID))
			events = append(events, func(w *world) { clear(w.lastStates) })
		}
		return append(events, succeeds, ends)
	}
	longInTheMiddle := many(func(i int) string { return fmt.Sprint(150-max(i-150, 150-i), "h") })
	if record := newWorld().play(longInTheMiddle...).claim.Record; len(record.Settings) > 16 || len(record.Runs) > 32 {
		t.Errorf("it has %d entries and %d runs", len(record.Settings), len(record.Runs))
	}

	var typos, mended []event
	for i := range 20 {
		step := types.UID(fmt.Sprint("step-", i))
		typos = append(typos, stepSays(creator.UID, step, forOnly("soon")))
		mended = append(mended, stepSays(creator.UID, step, forOnly("1h")))
	}
	tell(t, map[string]story{
		"the longest counts":      {longInTheMiddle, "goes at 150h"},
		"an early failure counts": {append([]event{namespaceSays(ownerref.Retention{FailedFor: "2w"})}, longInTheMiddle...), "goes at 336h"},
		"the last mistake counts": {slices.Concat(typos, []event{stepGoes("step-19")}, mended[:19], []event{ends}), "waits: mistyped"},
	})
}

func TestManual_ListsEveryBlocker(t *testing.T) {
	source, sourceErr := os.ReadFile("checks.go")
	manual, manualErr := os.ReadFile("../../docs/reference.md")
	blockers := regexp.MustCompile(`Blocker = "(.+)"`).FindAllStringSubmatch(string(source), -1)
	if sourceErr != nil || manualErr != nil || len(blockers) == 0 {
		t.Fatal(sourceErr, manualErr, blockers)
	}
	_, section, _ := strings.Cut(string(manual), "## Blockers")
	for _, blocker := range blockers {
		if !strings.Contains(section, "| `"+blocker[1]+"` |") {
			t.Errorf("docs/reference.md has no row for %s", blocker[1])
		}
	}
}
