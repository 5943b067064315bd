package explain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/scene"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func explanation(t *testing.T, s *scene.Scene) Explanation {
	t.Helper()
	inv, err := inventory.Load(t.Context(), s.Client(), "team")
	if err != nil {
		t.Fatal(err)
	}
	return Claim(inv.Items[0], noon)
}

func TestEveryRecordedReason_IsExplainedInItsOwnWords(t *testing.T) {
	for _, reason := range ownerref.Reasons(ownerref.AtAdmission | ownerref.AtRelease) {
		t.Run(string(reason), func(t *testing.T) {
			s := scene.New()
			s.Step = nil
			s.Record(string(reason))
			got, want := explanation(t, s), reason.Describe()
			if !strings.Contains(got.Why, want.Sentence) || !strings.Contains(fmt.Sprint(got.Actions), want.Remedy.Goal) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestWhen(t *testing.T) {
	hours := func(n int32) *int32 { return new(n * 3600) }
	for name, row := range map[string]struct {
		ttl       wfv1.TTLStrategy
		phase     wfv1.WorkflowPhase
		kfp, cron bool
		want      string
	}{
		"no limit":                {phase: wfv1.WorkflowSucceeded, want: "has no time limit"},
		"failed":                  {ttl: wfv1.TTLStrategy{SecondsAfterFailure: hours(2), SecondsAfterCompletion: hours(1)}, phase: wfv1.WorkflowFailed, want: "by 2030-01-01 14:00 UTC at the latest"},
		"an Error is no failure":  {ttl: wfv1.TTLStrategy{SecondsAfterFailure: hours(2)}, phase: wfv1.WorkflowError, want: "has no time limit"},
		"KFP comes before a week": {ttl: wfv1.TTLStrategy{SecondsAfterCompletion: hours(168)}, phase: wfv1.WorkflowSucceeded, kfp: true, want: "by 2030-01-02 12:00 UTC"},
		"an hour comes before KFP": {
			ttl: wfv1.TTLStrategy{SecondsAfterCompletion: hours(1)}, phase: wfv1.WorkflowRunning, kfp: true, want: "60m after it ends, at the latest",
		},
		"only success has a limit": {ttl: wfv1.TTLStrategy{SecondsAfterSuccess: hours(5)}, phase: wfv1.WorkflowRunning, want: "5h later, at the latest; if it fails, it has no time limit"},
		"a schedule trims history": {phase: wfv1.WorkflowSucceeded, cron: true, want: "CronWorkflow nightly may delete it sooner"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			s.Record("tethered")
			s.Workflow.Spec.TTLStrategy, s.Workflow.Status = &row.ttl, wfv1.WorkflowStatus{Phase: row.phase, FinishedAt: metav1.NewTime(noon)}
			if row.kfp {
				s.Workflow.Labels["pipeline/runid"] = "1234"
			}
			if row.cron {
				s.Workflow.OwnerReferences = []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "CronWorkflow", Name: "nightly"}}
			}
			if got := explanation(t, s).When; !strings.Contains(got, row.want) {
				t.Errorf("got %q, want %q in it", got, row.want)
			}
		})
	}
}

func TestMountingStepHasAMistypedKey_ANoteNamesIt(t *testing.T) {
	s := scene.New()
	s.Record("invalid-policy")
	step := fixture.StepPod(s.Workflow, s.Claim.Name)
	step.Labels["pvc-tether/polcy"] = "keep"
	s.More = append(s.More, step)
	if got := fmt.Sprint(explanation(t, s).Notes); !strings.Contains(got, `A step that mounts it has a mistake: "pvc-tether/polcy"`) {
		t.Errorf("got %s", got)
	}
}

func TestAnObjectIsPastALimit_ANoteAndTheCauseNameIt(t *testing.T) {
	s := scene.New()
	s.Record("tethered")
	s.Workflow.Status.Phase = "Succeeded"
	long := fixture.VolumeTemplate("{{workflow.name}}-big")
	long.Resource.Manifest += "\n#" + strings.Repeat("x", 16<<10)
	s.Workflow.Spec.Templates = append(s.Workflow.Spec.Templates, long)
	names := make([]string, 300)
	for i := range names {
		names[i] = fmt.Sprint("other-", i)
	}
	wide := fixture.StepPod(s.Workflow, names...)
	wide.Name, wide.UID, wide.OwnerReferences = "wide", "wide-uid", nil
	s.More = append(s.More, wide)
	got := fmt.Sprint(explanation(t, s).Notes)
	for _, want := range []string{"limit of 16 KiB in a claim's manifest", "Pod wide is past pvc-tether's limit of 256 claims"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
	change := ownerref.Review(ownerref.Usage{Claim: facts.Claim(s.Claim), Pods: []ownerref.Pod{facts.Pod(wide)}})
	if !strings.Contains(change.By(), "past the limit of 256 claims") {
		t.Errorf("released by %q", change.By())
	}
}

func TestClaimIsKept_NoAdviceDeletesItAtOnce(t *testing.T) {
	s := scene.New()
	s.Record("kept")
	s.Claim.Annotations[fixture.Policy] = "keep"
	s.Workflow, s.Step = fixture.Workflow("unrelated"), nil
	if got := fmt.Sprint(explanation(t, s).Actions); strings.Contains(got, "delete pvc") {
		t.Errorf("got %s", got)
	}
}
