package e2e

import (
	"encoding/json"
	"errors"
	"maps"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// retriedByArgo is the Workflow that Argo's own code makes of a failed one. See test/tools/argo/retry.
func retriedByArgo(tn *harness.Tenant, failed *wfv1.Workflow, how string) *wfv1.Workflow {
	tn.T.Helper()
	out, err := tn.Cluster.Run(tn.T.Context(), wfv1.MustMarshallJSON(failed), tn.Cluster.Tools.Retry, how)
	harness.Must(tn.T, err)
	var next wfv1.Workflow
	harness.Must(tn.T, json.Unmarshal([]byte(out), &next))
	return &next
}

// failedRun has Argo run a Workflow that makes a claim and then fails, and deletes it.
// The claim's name is in none of its parameters or outputs, so only being a retry can save the claim.
func failedRun(tn *harness.Tenant, name string) (*wfv1.Workflow, *corev1.PersistentVolumeClaim) {
	tn.T.Helper()
	fail := wfv1.Template{
		Name: "prepare", Container: &corev1.Container{Image: "busybox", Command: []string{"true"}},
		Metadata: wfv1.Metadata{Annotations: map[string]string{"sandbox/outcome": "fail"}},
	}
	wf := sequence(name, fixture.VolumeTemplate("{{workflow.name}}-data"), fail)
	wf.Labels["pipeline/runid"] = "8f2d6c1e-0000-4000-8000-5b1e2a9c7d30"
	tn.AwaitPhase(harness.Create(tn, wf), wfv1.WorkflowFailed)
	// Times are in whole seconds, and nobody retries a run within one.
	tn.AwaitDate(wf.Status.FinishedAt.Add(time.Second))
	tn.Delete(wf)
	return wf, tn.AwaitHeld(wf.Name+"-data", "expiring")
}

// queued keeps Argo from running a Workflow, so that no pod of it mounts anything.
func queued(wf *wfv1.Workflow) *wfv1.Workflow {
	maps.Copy(wf.Labels, fixture.Workflow("").Labels)
	return wf
}

// KFP 8355, Argo 5405.
func TestDeletedRunIsRetried_TheRetryOwnsItsClaimBeforeItHasAPod(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		run   string
		retry func(*harness.Tenant, *wfv1.Workflow) *wfv1.Workflow
	}{
		"from Argo's archive": {"nightly", func(tn *harness.Tenant, failed *wfv1.Workflow) *wfv1.Workflow {
			return retriedByArgo(tn, failed, "archive")
		}},
		"by resubmit --memoized": {"run-", func(tn *harness.Tenant, failed *wfv1.Workflow) *wfv1.Workflow {
			return retriedByArgo(tn, failed, "resubmit-memoized")
		}},
		"by KFP": {"run-", func(_ *harness.Tenant, failed *wfv1.Workflow) *wfv1.Workflow { return fixture.RetriedByKFP(failed) }},
	} {
		t.Run(name, func(t *testing.T) {
			tn := parallelTenant(t, "enforce")
			tn.Annotate(tn.Namespace(), fixture.KeepFailedFor, "1h")
			failed, claim := failedRun(tn, row.run)
			retry := harness.Create(tn, queued(row.retry(tn, failed)))
			tn.AwaitHeld(claim.Name, "tethered", retry)
		})
	}
}

func TestRunThatOnlyUsedTheClaimIsRetried_TheRetryOwnsItToo(t *testing.T) {
	tn := holding(parallelTenant(t, "enforce"), "1h")
	maker, claim := tn.Run()
	user := join(tn, claim.Name)
	tn.AwaitHeld(claim.Name, "tethered", maker, user)
	tn.Delete(maker)
	tn.Collect(user)
	tn.AwaitHeld(claim.Name, "expiring")

	earlier := metav1.NewTime(time.Now().Add(-time.Minute))
	user.Status.Nodes = wfv1.Nodes{"prepare": {Type: wfv1.NodeTypePod, Phase: wfv1.NodeSucceeded, StartedAt: earlier, FinishedAt: earlier}}
	tn.AwaitHeld(claim.Name, "tethered", harness.Create(tn, fixture.RetriedByKFP(user)))
}

func TestRunStartsAfresh_ItIsNoRetry(t *testing.T) {
	tn := holding(parallelTenant(t, "enforce"), "1h")
	failed, claim := failedRun(tn, "nightly")
	harness.Create(tn, queued(retriedByArgo(tn, failed, "resubmit")))
	awaitWaiting(tn, harness.Create(tn, sequence("nightly", fixture.VolumeTemplate("tonight-"), waitTemplate)))
	tn.AwaitHeld(claim.Name, "expiring")
	tn.Hasten(claim)
}

// resumeRetry unsuspends a Workflow, then keeps annotating it until it has a pod. Argo 4.0.5
// ignores a Workflow that is made again within a second of its end, until it next changes.
func resumeRetry(tn *harness.Tenant, wf *wfv1.Workflow) {
	tn.T.Helper()
	tn.Patch(wf, `{"spec":{"suspend":false}}`)
	harness.Eventually(tn.T, func() error {
		tn.Annotate(wf, "sandbox/touched", time.Now().Format(time.RFC3339))
		var pods corev1.PodList
		harness.Must(tn.T, tn.Cluster.Client.List(tn.T.Context(), &pods, client.InNamespace(tn.Name)))
		for _, pod := range pods.Items {
			if metav1.IsControlledBy(&pod, wf) {
				return nil
			}
		}
		return errors.New("the Workflow has no pod")
	})
}

func TestKFPRetriesAV2Run_ItMountsItsClaimAgain(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	tn.Annotate(tn.Namespace(), fixture.KeepFailedFor, "1h")
	wf := fixture.Pipeline{Tasks: []fixture.V2Task{
		fixture.CreatePVC("createpvc", inputs{"pvc_name_suffix": fixture.Constant("-data")}),
		{Name: "prepare", Image: "busybox", Uncached: true},
		{Name: "use", Image: "busybox", Mounts: []fixture.Input{fixture.NameFrom("createpvc")}, Uncached: true},
	}}.Workflow()
	executor := wf.GetTemplateByName("system-container-impl")
	executor.Metadata.Annotations["sandbox/outcome"] = "fail"
	tn.AwaitPhase(harness.Create(tn, wf), wfv1.WorkflowFailed)
	claim := onlyClaim(tn)
	tn.Collect(wf)
	announced := harness.Deadline(wantDeadline(tn, claim.Name, time.Hour))

	retry := fixture.RetriedByKFP(wf)
	retry.GetTemplateByName("system-container-impl").Metadata.Annotations["sandbox/outcome"] = "succeed"
	retry.Spec.Suspend = new(true)
	tn.AwaitHeld(claim.Name, "tethered", harness.Create(tn, retry))
	resumeRetry(tn, retry)
	tn.AwaitPhase(retry, wfv1.WorkflowSucceeded)
	awaitRecord(tn, claim.Name, hasSucceeded)
	tn.Delete(retry)
	// The success makes up for the failure, so keep-failed-for does not start again. The date that was announced stands.
	if deadline := harness.Deadline(tn.AwaitHeld(claim.Name, "expiring")); !deadline.Equal(announced) {
		t.Errorf("the deadline has moved from %s to %s", announced, deadline)
	}
	tn.Hasten(claim)
}
