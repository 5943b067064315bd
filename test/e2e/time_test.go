package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// These tests are of the ways in which a claim could lose, by accident, time that someone has given it.

// wantDate checks a claim's deadline, once a later claim has shown that the server has had time to move it.
func wantDate(tn *harness.Tenant, claim string, date time.Time) {
	tn.T.Helper()
	tn.AwaitADeletion()
	if deadline := harness.Deadline(tn.AwaitHeld(claim, "expiring")); !deadline.Equal(date) {
		tn.T.Errorf("the deadline of %s has moved from %s to %s", claim, date, deadline)
	}
}

// visit has a run mount a claim, succeed and go. The run, or its step, may say how long to keep the claim.
func visit(tn *harness.Tenant, claim, runSays, stepSays string) {
	tn.T.Helper()
	say := func(object client.Object, keepFor string) {
		if keepFor != "" {
			object.GetAnnotations()[fixture.KeepFor] = keepFor
		}
	}
	wf := fixture.Workflow("visitor-")
	say(wf, runSays)
	step := fixture.StepPod(harness.Create(tn, wf), claim)
	say(step, stepSays)
	harness.Create(tn, step)
	awaitRecord(tn, claim, string(wf.UID))
	tn.FinishPod(step, corev1.PodSucceeded)
	tn.Finish(wf, wfv1.WorkflowSucceeded)
	tn.Collect(wf)
	wantSpared(tn, claim, wf)
}

func TestOneObjectsLengthIsMistyped_AnotherCannotClearTheMistake(t *testing.T) {
	t.Parallel()
	for name, happen := range map[string]func(tn *harness.Tenant, claim string){
		"a later run": func(tn *harness.Tenant, claim string) {
			visit(tn, claim, "forever", "")
			visit(tn, claim, "3s", "")
		},
		"a later step": func(tn *harness.Tenant, claim string) {
			visit(tn, claim, "", "forever")
			visit(tn, claim, "", "3s")
		},
		"the Namespace's own typo is mended": func(tn *harness.Tenant, claim string) {
			visit(tn, claim, "forever", "")
			tn.Annotate(tn.Namespace(), fixture.KeepFor, "a month")
			awaitRecord(tn, claim, "a month")
			tn.Annotate(tn.Namespace(), fixture.KeepFor, "3s")
			awaitRecord(tn, claim, `"3s"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tn := holding(parallelTenant(t, "enforce"), "0")
			wf, claim := tn.Run()
			happen(tn, claim.Name)
			tn.Delete(wf)
			wantSpared(tn, claim.Name, wf)
			tn.AwaitADeletion()
			wantBlocker(tn, claim.Name, "mistyped")
			wantContains(t, explained(tn, claim.Name), `"forever"`)
		})
	}
}

func TestNamespacesTimeIsLoweredAndARunVisits_TheAnnouncedDateStands(t *testing.T) {
	tn := holding(parallelTenant(t, "enforce"), "30d")
	claim := expiringClaim(tn)
	holding(tn, "0")
	visit(tn, claim.Name, "", "")
	wantDate(tn, claim.Name, harness.Deadline(claim))
}

// KFP 8355, Argo 5405.
func TestFailedRunsNamesakeUsesItsClaimAndSucceeds_TheFailureStillCounts(t *testing.T) {
	tn := holding(parallelTenant(t, "enforce"), "0")
	const name = "{{workflow.name}}-data"
	attempt := func(templates ...wfv1.Template) *wfv1.Workflow {
		wf := sequence("train", templates...)
		wf.Annotations[fixture.KeepFailedFor] = "30d"
		return harness.Create(tn, wf)
	}
	first := attempt(fixture.VolumeTemplate(name), useTemplate(name, "fail"))
	tn.AwaitPhase(first, wfv1.WorkflowFailed)
	expire(tn, first)
	before := wantDeadline(tn, "train-data", 30*day)

	namesake := attempt(useTemplate(name, "succeed"))
	tn.AwaitPhase(namesake, wfv1.WorkflowSucceeded)
	if during := tn.AwaitHeld(before.Name, "tethered", namesake); during.UID != before.UID {
		t.Errorf("the second run has another claim: %+v", during.ObjectMeta)
	}
	expire(tn, namesake)
	if after := harness.Deadline(wantDeadline(tn, before.Name, 30*day)); !after.After(harness.Deadline(before)) {
		t.Errorf("keep-failed-for did not start again: the deadline was %s, and is %s", harness.Deadline(before), after)
	}
}

func TestDateHasTheWrongYearUnderKeepForZero_ClaimGetsTheWholeLastNotice(t *testing.T) {
	tn := holding(parallelTenant(t, "enforce"), "0")
	earlyRun, early := tn.Run()
	tn.Annotate(early, fixture.Expires, past)
	tn.Delete(earlyRun)

	lateRun, late := tn.Run()
	date := tn.SetDeadline(late, 30*day)
	tn.Delete(lateRun)
	awaitWarning(tn, late.Name, date)
	tn.SetDeadline(late, -335*day)

	wantNewDeadline(tn, late.Name, day)
	wantNewDeadline(tn, early.Name, day)
}

func TestRunIsDeletedWhileItRuns_OnFailureKeepReleasesItsClaim(t *testing.T) {
	t.Parallel()
	for _, on := range []string{"Namespace", "Workflow"} {
		t.Run(on, func(t *testing.T) {
			tn := parallelTenant(t, "enforce")
			wf, claim := tn.Run()
			tn.Annotate(map[string]client.Object{"Namespace": tn.Namespace(), "Workflow": wf}[on], fixture.OnFailure, "keep")
			tn.Delete(wf)
			wantSpared(tn, claim.Name, wf)
			tn.Await(claim.Name, "failed-run")
		})
	}
}

func TestNamespacesLengthIsMistyped_NewClaimsAreTetheredAndWaitUntilItIsMended(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	tn.Annotate(tn.Namespace(), fixture.KeepFor, "a week")
	awaitAdmission(tn, func(_ *corev1.PersistentVolumeClaim, warnings harness.Warnings) error {
		if !strings.Contains(fmt.Sprint(warnings), `"a week" is not a length of time`) {
			return fmt.Errorf("the warnings are %q", warnings)
		}
		return nil
	})
	wf, claim := tn.Run()
	harness.Must(t, harness.CheckHeld(claim, "tethered", wf))
	tn.Delete(wf)
	wantSpared(tn, claim.Name, wf)
	tn.AwaitADeletion()
	wantBlocker(tn, claim.Name, "mistyped")

	tn.Annotate(tn.Namespace(), fixture.KeepFor, "7d")
	wantNewDeadline(tn, claim.Name, week)
}

func TestLengthIsInWordsOrAmbiguous(t *testing.T) {
	t.Parallel()
	admit := func(tn *harness.Tenant, wf *wfv1.Workflow, keepFor string, warnings *harness.Warnings) *corev1.PersistentVolumeClaim {
		claim := fixture.Claim("data-")
		claim.Annotations[fixture.KeepFor] = keepFor
		claim, err := tn.TryAs(harness.Create(tn, fixture.VolumePod(wf, "data-")), claim, warnings, metav1.CreateOptions{})
		harness.Must(tn.T, err)
		return claim
	}
	t.Run("words work", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		wf := harness.Create(tn, fixture.Workflow("run-"))
		want := map[string]time.Duration{}
		for keepFor, length := range map[string]time.Duration{"7 days": week, "2 weeks": 2 * week, "1 day 12 hours": 36 * time.Hour, "6min": 6 * time.Minute} {
			claim := admit(tn, wf, keepFor, &harness.Warnings{})
			harness.Must(t, harness.CheckHeld(claim, "tethered", wf))
			want[claim.Name] = length
		}
		tn.Delete(wf)
		for claim, length := range want {
			wantDeadline(tn, claim, length)
		}
	})
	t.Run("6m is a mistake", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		var warnings harness.Warnings
		harness.Must(t, harness.Check(admit(tn, harness.Create(tn, fixture.Workflow("run-")), "6m", &warnings), "invalid-policy"))
		wantContains(t, fmt.Sprint(warnings), "6min", "180d")

		_, claim := tn.Run()
		tn.Annotate(claim, fixture.KeepFor, "6m")
		wantContains(t, awaitEvent(tn, claim.Name, "Held"), "6min", "180d")
	})
}
