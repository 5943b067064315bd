package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// exported is the CSV that a command writes for a namespace.
func exported(tn *harness.Tenant, args ...string) string {
	tn.T.Helper()
	out, err := cluster.Command(tn.T.Context(), cluster.Tools.Plugin, append(args, "-n", tn.Name, "-o=csv")...).Output()
	harness.Must(tn.T, err)
	return string(out)
}

func planOf(tn *harness.Tenant) string {
	tn.T.Helper()
	return exported(tn, "expire", "--all", "--in=14d", "--older-than=0", "--dry-run")
}

func withoutRowOf(csv, claim string) string {
	hasTheClaim := func(row string) bool { return strings.Contains(row, claim) }
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(csv)), hasTheClaim), "")
}

// withFile runs the plugin on a file, with no -n.
func withFile(t *testing.T, text string, args ...string) (string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "plan.csv")
	harness.Must(t, os.WriteFile(file, []byte(text), 0o600))
	out, err := cluster.Command(t.Context(), cluster.Tools.Plugin, append(args, "-f", file)...).CombinedOutput()
	return unwrapped(string(out)), err
}

func TestPlanComesBack_ExactlyItsRowsAreJudgedAgain(t *testing.T) {
	for _, user := range []string{"", "editor"} {
		t.Run("as="+user, func(t *testing.T) {
			first := parallelTenant(t, "enforce")
			second := harness.NewTenant(t, cluster, "enforce")
			for _, tn := range []*harness.Tenant{first, second} {
				harness.Must(t, cluster.AddEditor(t.Context(), tn.Name, "editor"))
			}
			leaks, namesakes := leak(first, 8), leak(second, 2)
			agreed, struck, remade, marked, hinted, served, typedOver, deleted := leaks[0], leaks[1], leaks[2], leaks[3], leaks[4], leaks[5], leaks[6], leaks[7]
			plan := withoutRowOf(planOf(first), struck.Name) + withoutRowOf(planOf(second), agreed.Name)
			plan = strings.Replace(plan, ",,,"+string(typedOver.UID), ",ours!,,"+string(typedOver.UID), 1)
			plan = "\ufeffClean-up\r\n\r\n" + strings.NewReplacer(",", ";", "\n", "\r\n").Replace(plan)

			unseen := harness.Create(first, fixture.Claim("old-x7k2z-scratch"))
			first.Delete(remade)
			first.Delete(deleted)
			first.AwaitGone(remade)
			first.AwaitGone(deleted)
			harness.Create(first, fixture.Claim(remade.Name))
			first.Annotate(marked, "do-not-delete", "true")
			first.Annotate(hinted, "note", "keep until May")
			serve(first, served.Name)

			out, err := withFile(t, plan, "expire", "--in=14d", "--yes", "--as="+user)
			wantError(t, err, "exit status 1")
			wantContains(t, out, remade.Name+": It has been made anew", marked.Name+": kept: ", hinted.Name+": It is perhaps wanted", served.Name+": It is wanted by",
				typedOver.Name+`: Its row has "ours!"`, `no claim "`+deleted.Name, "6 of 8 claims cannot be expired")
			wantDeadline(first, agreed.Name, 2*week-time.Second)
			wantDeadline(second, namesakes[1].Name, 2*week-time.Second)
			second.Await(namesakes[0].Name, "")
			for _, left := range []string{struck.Name, unseen.Name, remade.Name, marked.Name, hinted.Name, served.Name, typedOver.Name} {
				first.Await(left, "")
			}

			out, _ = withFile(t, plan, "expire", "--cancel", "--as="+user)
			wantContains(t, out, agreed.Name+" no longer expires", marked.Name+" has no deadline from expire", "2 of 8 claims failed")
			second.Await(namesakes[1].Name, "")
		})
	}
}

func TestFileIsInDoubt_ExpireChangesNothing(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	leaks := leak(tn, 2)
	plan := planOf(tn)
	withTheirColumn := strings.NewReplacer(",uid\n", ",uid,Decision\n", string(leaks[1].UID), string(leaks[1].UID)+",we need it").Replace(plan)
	for _, row := range []struct{ file, args, want string }{
		{withTheirColumn, "--yes", `line 3: someone has written "we need it" in the column "Decision"`},
		{plan + "Total\n", "--yes", "line 4: it has text, but no name"},
		{withoutRowOf(plan, leaks[0].Name) + plan, "--yes", "line 5: it repeats line 2"},
		{strings.ReplaceAll(plan, ",false,", ",TRUE,"), "--yes", `Its row has "true" under retain`},
		{strings.ReplaceAll(exported(tn, "status"), "likely-leaked", "kept"), "--yes", `Its row has "kept" under state or reason`},
		{plan, "--yes -n default", "line 2 is in the namespace " + tn.Name},
		{leaks[0].Name, "--yes -A", "line 1 gives no namespace"},
		{plan, "", "not confirmed"},
	} {
		out, err := withFile(t, row.file, append([]string{"expire", "--in=14d"}, strings.Fields(row.args)...)...)
		wantError(t, err, "exit status 1")
		wantContains(t, out, row.want)
	}
	wantContains(t, mustFail(tn, plan+"yes\n", "expire", "--in=14d", "-f", "-"), "give --yes")
	for _, claim := range leaks {
		tn.Await(claim.Name, "")
	}

	_, err := withFile(t, withTheirColumn, "keep")
	harness.Must(t, err)
	tn.Await(leaks[1].Name, "kept")
}

func TestTeamWritesALaterDate_TheClaimGetsIt(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	claim, year := leak(tn, 1)[0], strconv.Itoa(time.Now().Year()+2)
	_, err := withFile(t, "namespace,name,expires,uid\n"+strings.Join([]string{tn.Name, claim.Name, "3/31/" + year, string(claim.UID)}, ","), "expire", "--in=1h", "--yes")
	harness.Must(t, err)
	wantContains(t, awaitEvent(tn, claim.Name, "Expiring"), "deleted at "+year+"-03-31T23:59:59Z")
}

func TestKeepFromStandardInput_TakesStatusAndListsOfNames(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	_, listed := tn.Run()
	_, struck := tn.Run()
	remade := leak(tn, 1)[0]
	rows := withoutRowOf(exported(tn, "status"), struck.Name)
	tn.Delete(remade)
	tn.AwaitGone(remade)
	harness.Create(tn, fixture.Claim(remade.Name))

	wantContains(t, mustFail(tn, rows, "keep", "-f", "-"), listed.Name+" kept", remade.Name+": left as it is, since it has been made anew")
	tn.Await(listed.Name, "kept")
	tn.Await(remade.Name, "")
	if got := states(tn)[struck.Name]; got != "tethered" {
		t.Errorf("the claim whose row was removed is %s", got)
	}

	_, err := tether(tn, tn.Kubectl("get", "pvc", "-o=name"), "keep", "-f", "-")
	harness.Must(t, err)
	tn.Await(struck.Name, "kept")
	tn.Await(remade.Name, "kept")
}

func TestSummary_ShowsANamespacesWasteBesideItsTotal(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	leak(tn, 2)
	tn.Run()
	summary := unwrapped(tn.Kubectl("tether", "status", "--summary", "--price-per-gib=0.5"))
	wantContains(t, summary, "NAMESPACE CLAIMS SIZE COST/MONTH WASTE WASTE/MONTH "+tn.Name+" 3 3Gi 1.50 2Gi 1.00")
}
