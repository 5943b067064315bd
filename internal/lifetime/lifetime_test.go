package lifetime

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

const day, week = 24 * time.Hour, 7 * 24 * time.Hour

var (
	now        = time.Unix(1_800_000_000, 0)
	team       = ownerref.Identity{Name: "team", UID: "team-uid"}
	run, other = ownerref.Identity{Name: "run", UID: "run-uid"}, ownerref.Identity{Name: "other", UID: "other-uid"}
)

func set(value string) ownerref.Setting { return ownerref.Setting{Value: value, Set: true} }

type change func(*Facts)

// facts is a held claim whose run is running, under keep-for: 7d on its Namespace.
func facts(changes ...change) Facts {
	f := Facts{LastNotice: day, FreeSince: now.Add(-week), Record: &Record{Runs: []RunRecord{{Name: run.Name, UID: run.UID}}}, Ends: map[types.UID]End{}}
	f.Now = now
	f.Namespace = ownerref.Namespace{Identity: team, Label: set("enforce"), Retention: ownerref.Retention{For: "7d"}}
	f.Workflows = map[types.UID]*ownerref.Workflow{run.UID: {Identity: run}}
	f.Claim = ownerref.Claim{
		Identity: ownerref.Identity{Name: "data", UID: "claim-uid"}, Namespace: team.Name, Created: now.Add(-4 * week),
		Reason: ownerref.Tethered, Creator: run, Terms: &ownerref.Terms{Namespace: f.Namespace.Retention},
		Owners: []metav1.OwnerReference{ownerref.Reference(run, false), ownerref.Hold(team)},
	}
	for _, apply := range changes {
		apply(&f)
	}
	return f
}

func ends(end End) change {
	return func(f *Facts) {
		f.Claim.Owners = f.Claim.Owners[1:]
		f.Workflows[run.UID].Terminating, f.Ends[run.UID] = true, end
	}
}

func goesUnseen(f *Facts) {
	f.Claim.Owners = f.Claim.Owners[1:]
	delete(f.Workflows, run.UID)
}

func succeeds(f *Facts) { f.Workflows[run.UID].Finished = true }

func keepFor(value, failedFor string) change {
	return func(f *Facts) { f.Namespace.Retention = ownerref.Retention{For: value, FailedFor: failedFor} }
}

// expiresIn has had its warning.
func expiresIn(left time.Duration) change {
	return func(f *Facts) {
		goesUnseen(f)
		f.Claim.Reason, f.Claim.Expires = ownerref.Expiring, now.Add(left)
		f.Claim.Terms.Since, f.Claim.Terms.Seconds = now.Add(left-week).Unix(), int64(week.Seconds())
		f.Record = &Record{Claim: f.Claim.UID, Announced: f.Claim.Expires.Unix()}
	}
}

// settles takes the steps that the controller would, short of a release or a deletion.
func settles(f *Facts) {
	for steps := 0; ; steps++ {
		step := Of(*f).Next
		if !step.Patches() || step.Release != "" {
			return
		}
		if steps > 5 {
			panic(fmt.Sprintf("the claim does not settle: %+v", step))
		}
		f.Claim.Terms, f.Record = step.Terms, ParseRecord(step.Record.String())
		if !step.Expires.IsZero() {
			f.Claim.Reason, f.Claim.Expires = ownerref.Expiring, step.Expires
		}
	}
}

// summary rounds times to the minute.
func summary(life Life) string {
	words := []string{string(life.Blocker)}
	add := func(when bool, word string) {
		if when {
			words = append(words, word)
		}
	}
	in := func(date time.Time) string {
		return strings.TrimSuffix(date.Sub(now).Round(time.Minute).String(), "0m0s")
	}
	step := life.Next
	add(!life.Deadline.IsZero(), "goes in "+in(life.Deadline))
	add(step.Release != "", "release "+string(step.Release))
	add(len(step.Add) > 0, "add an owner")
	add(!step.Expires.IsZero(), "set "+in(step.Expires))
	add(step.Announce, "announce")
	add(step.NeedsLiveRead && step.Expires.IsZero() && !step.Announce, "record")
	add(step.Mistake != "", "warn")
	add(step.Presumed, "presumed")
	add(step.Delete, "delete")
	return strings.TrimPrefix(strings.Join(words, ", "), ", ")
}

func TestOf(t *testing.T) {
	due, dueTomorrow := expiresIn(0), expiresIn(day)
	older := func(f *Facts) { f.Record = nil }
	mode := func(value string) change { return func(f *Facts) { f.Namespace.Label = set(value) } }
	onFailure := func(value string) change { return func(f *Facts) { f.Namespace.OnFailure = set(value) } }
	coOwner := func(f *Facts) {
		f.Claim.Owners, f.Claim.CoOwners = append(f.Claim.Owners, ownerref.Reference(other, false)), []types.UID{other.UID}
		f.Workflows[other.UID] = &ownerref.Workflow{Identity: other}
	}
	stepSays := func(value string) change {
		return func(f *Facts) {
			f.Pods = []ownerref.Pod{{Identity: ownerref.Identity{UID: "step-uid"}, Workflow: run, Finished: true, Retention: ownerref.Retention{For: value}}}
		}
	}
	for name, row := range map[string]struct {
		history []change
		want    string
	}{
		"its run exists":          {nil, "run-exists"},
		"and will go in a day":    {[]change{func(f *Facts) { f.RunsGoBy = now.Add(day) }}, "run-exists, goes in 192h"},
		"its run is deleted":      {[]change{ends(Deleted)}, "not-started, set 168h"},
		"and that is carried out": {[]change{ends(Deleted), settles}, "counting-down, goes in 168h"},
		"all five checks pass":    {[]change{due}, "goes in 0s, delete"},
		"the setting is raised":   {[]change{due, keepFor("8d", "")}, "unannounced, goes in 24h, set 24h"},
		"the setting is lowered":  {[]change{dueTomorrow, keepFor("0", ""), settles}, "counting-down, goes in 24h"},

		"audit starts no countdown":  {[]change{mode("audit"), ends(Deleted), settles}, "not-enforced"},
		"audit deletes nothing":      {[]change{due, mode("audit")}, "not-enforced, record"},
		"audit releases":             {[]change{due, mode("audit"), func(f *Facts) { f.Claim.Policy = set("keep") }}, "not-enforced, release kept"},
		"enforce comes back in time": {[]change{dueTomorrow, mode("off"), settles, mode("enforce")}, "counting-down, goes in 24h"},
		"enforce comes back late":    {[]change{due, mode("off"), settles, mode("enforce")}, "missed-deadline, set 24h"},

		"a copy":                           {[]change{due, func(f *Facts) { f.Claim.UID = "copy-uid" }}, "copied, release copied"},
		"an older countdown":               {[]change{dueTomorrow, older}, "unannounced, goes in 24h, announce"},
		"one that began before the claim":  {[]change{dueTomorrow, older, func(f *Facts) { f.Claim.Created = now }}, "copied, release copied"},
		"an older expire, yet to begin":    {[]change{dueTomorrow, older, func(f *Facts) { f.Claim.Terms = &ownerref.Terms{In: "1d"} }}, "unannounced, goes in 24h, set 24h"},
		"an older hold whose run is there": {[]change{older}, "run-exists, record"},
		"an older hold whose run is gone":  {[]change{older, keepFor("0", ""), goesUnseen}, "not-started, set 24h, presumed"},

		"a service":            {[]change{due, func(f *Facts) { f.Consumers = []ownerref.Consumer{{Kind: "Deployment"}} }}, "wanted, release used-by-service"},
		"a queued run":         {[]change{due, func(f *Facts) { f.Workflows[other.UID] = &ownerref.Workflow{Identity: other, Names: []string{"data"}} }}, "wanted, add an owner"},
		"its run's pod":        {[]change{due, func(f *Facts) { f.Pods = []ownerref.Pod{{Identity: other, Workflow: run}} }}, "wanted, record"},
		"someone else's owner": {[]change{due, func(f *Facts) { f.Claim.Owners = append(f.Claim.Owners, metav1.OwnerReference{Kind: "ConfigMap"}) }}, "other-owner, record"},

		"a person sets a later date":    {[]change{due, func(f *Facts) { f.Claim.Expires = now.Add(time.Hour) }}, "unannounced, goes in 1h, announce"},
		"a person sets a past date":     {[]change{dueTomorrow, func(f *Facts) { f.Claim.Expires = now.Add(-time.Hour) }}, "missed-deadline, set 24h"},
		"a person garbles the date":     {[]change{due, func(f *Facts) { f.Claim.Expires, f.Claim.Undated = time.Time{}, true }, settles}, "unreadable-date"},
		"the server came back after it": {[]change{due, func(f *Facts) { f.FreeSince = now.Add(time.Second) }}, "missed-deadline, set 24h, presumed"},
		"and the notice is longer":      {[]change{due, func(f *Facts) { f.FreeSince, f.LastNotice = now.Add(time.Second), 4*week }}, "missed-deadline, set 168h, presumed"},
		"the caches are stale":          {[]change{due, func(f *Facts) { f.FreeSince = time.Time{} }}, "out-of-touch"},

		"it was seen to succeed":          {[]change{keepFor("1h", "2w"), succeeds, ends(Deleted)}, "not-started, set 1h"},
		"it went unseen":                  {[]change{keepFor("1h", "2w"), goesUnseen}, "not-started, set 336h, presumed"},
		"it went unseen, after success":   {[]change{keepFor("1h", "2w"), succeeds, settles, goesUnseen}, "not-started, set 24h, presumed"},
		"only a cache showed success":     {[]change{keepFor("1h", "2w"), succeeds, ends(Unseen)}, "not-started, set 336h, presumed"},
		"only a cache showed less time":   {[]change{func(f *Facts) { f.Workflows[run.UID].Retention.For = "0" }, ends(Unseen)}, "not-started, set 168h, presumed"},
		"only a cache showed more time":   {[]change{func(f *Facts) { f.Workflows[run.UID].Retention.For = "2w" }, ends(Unseen)}, "not-started, set 336h, presumed"},
		"on-failure was on record":        {[]change{onFailure("keep"), settles, onFailure("collect"), goesUnseen}, "wanted, release failed-run, presumed"},
		"on-failure came meanwhile":       {[]change{goesUnseen, onFailure("keep")}, "wanted, release failed-run, presumed"},
		"on-failure, but it succeeded":    {[]change{onFailure("keep"), succeeds, settles, goesUnseen}, "not-started, set 168h, presumed"},
		"it was orphaned":                 {[]change{ends(Orphaned)}, "wanted, release disowned"},
		"it was orphaned, with another":   {[]change{coOwner, settles, ends(Orphaned)}, "run-exists, record"},
		"one of two says keep as it goes": {[]change{coOwner, settles, func(f *Facts) { f.Workflows[run.UID].Policy = set("keep") }, ends(Deleted)}, "wanted, release kept"},

		"its last state comes late": {[]change{goesUnseen, settles, func(f *Facts) {
			f.Workflows[run.UID], f.Ends[run.UID] = &ownerref.Workflow{Identity: run, Terminating: true, Retention: ownerref.Retention{For: "2w"}}, Deleted
		}, settles}, "counting-down, goes in 336h"},
		"its warning keeps failing": {[]change{due, keepFor("0", ""), func(f *Facts) {
			f.Record.Announced, f.Claim.Terms.Since, f.Claim.Terms.Seconds = 0, now.Add(-time.Hour).Unix(), 0
		}}, "missed-deadline, set 1h"},

		"a typo is behind a nearer value": {[]change{stepSays("1h"), keepFor("a month", "")}, "mistyped, record, warn"},
		"a value is mistyped":             {[]change{keepFor("a month", "")}, "mistyped, record, warn"},
		"and has been reported":           {[]change{due, keepFor("a month", ""), settles}, "mistyped"},
		"and is corrected":                {[]change{keepFor("1 h", ""), settles, keepFor("1h", ""), ends(Deleted)}, "not-started, set 1h"},
		"and is removed":                  {[]change{keepFor("a month", ""), settles, keepFor("", ""), ends(Deleted)}, "not-started, set 168h"},
		"and is removed just in time":     {[]change{expiresIn(time.Hour), keepFor("a month", ""), settles, keepFor("7d", "")}, "missed-deadline, set 24h"},
		"and is removed early":            {[]change{expiresIn(3 * day), keepFor("a month", ""), settles, keepFor("7d", "")}, "missed-deadline, set 72h"},
		"and is removed too late":         {[]change{due, keepFor("a month", ""), settles, keepFor("7d", "")}, "missed-deadline, set 24h"},
		"on a step that is gone":          {[]change{stepSays("soon"), settles, func(f *Facts) { f.Pods = nil }, ends(Deleted), settles}, "mistyped"},
		"on a step that is mended":        {[]change{stepSays("2w"), settles, stepSays("soon"), settles, stepSays(""), ends(Deleted)}, "not-started, set 336h"},
		"with no length from before":      {[]change{func(f *Facts) { f.Claim.Terms = &ownerref.Terms{} }, keepFor("soon", ""), settles, keepFor("", ""), ends(Deleted)}, "not-started, set 24h"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := summary(Of(facts(row.history...))); got != row.want {
				t.Errorf("got %q, want %q", got, row.want)
			}
		})
	}
}

func TestMistypedRunIsGone_KeepForMendsIt(t *testing.T) {
	f := facts(func(f *Facts) { f.Workflows[run.UID].Retention.FailedFor = "soon" }, ends(Deleted), settles)
	step := KeepFor(f.Stored(), "3d", now)
	f.Workflows, f.Record = nil, step.Record
	f.Claim.Retention.For, f.Claim.Terms, f.Claim.Reason, f.Claim.Expires = "3d", step.Terms, ownerref.Expiring, step.Expires
	if got := summary(Of(f)); got != "unannounced, goes in 72h, announce" {
		t.Errorf("got %q", got)
	}
}

func TestParseRecord_RefusesWhatWeCannotHaveWritten(t *testing.T) {
	for _, text := range []string{"", "junk", `{"runs":1}`, `{"runs":[` + strings.Repeat("{},", 2000) + `{}]}`, `{"claim":"` + strings.Repeat("x", 100<<10) + `"}`} {
		if record := ParseRecord(text); record != nil {
			t.Errorf("%.40q gives %.100v", text, record)
		}
	}
}

func TestManual_ListsEveryBlocker(t *testing.T) {
	source, sourceErr := os.ReadFile("lifetime.go")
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

func TestMonthLongCountdown_WarnsAtItsStartAndAWeekADayAndAnHourBefore(t *testing.T) {
	f := facts(expiresIn(30 * day))
	f.Record.Announced = 0
	var warnings []time.Duration
	for f.Now.Before(f.Claim.Expires) {
		step := Of(f).Next
		if step.Announce {
			warnings = append(warnings, f.Claim.Expires.Sub(f.Now))
		}
		if step.Record != nil {
			f.Record = step.Record
		} else {
			f.Now = later(step.Revisit, f.Now.Add(time.Minute))
		}
	}
	if want := []time.Duration{30 * day, week, day, time.Hour}; !slices.Equal(warnings, want) {
		t.Errorf("warned %v before the deadline, want %v", warnings, want)
	}
}
