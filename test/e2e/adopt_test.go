package e2e

import (
	"bufio"
	"fmt"
	"io"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

func TestRunsPredateTheLabel_AdoptTethersWhatAdmissionWould(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		path     string
		podsGone bool
	}{
		"Argo": {argoPipeline, false}, "KFP v2": {v2Pipeline, false}, "Argo, pods gone": {argoPipeline, true}, "KFP v1, pods gone": {v1Pipeline, true},
	} {
		t.Run(name, func(t *testing.T) {
			tn := parallelTenant(t, "")
			wf := runToEnd(tn, load(t, row.path))
			if row.podsGone {
				tn.Kubectl("delete", "pods", "--all")
			}
			scratch, model := claimEndingIn(tn, "-scratch"), claimEndingIn(tn, "-model")
			wantContains(t, mustFail(tn, "", "adopt", scratch.Name, "--yes"), "not labelled pvc-tether/mode=enforce")

			tn.SetMode("enforce")
			for _, answer := range []string{"", "n\n"} {
				wantContains(t, mustFail(tn, answer, "adopt", "--all"), scratch.Name, wf.Name, "nothing was changed")
				tn.Await(scratch.Name, "")
			}
			_, err := tether(tn, "y\n", "adopt", "--all")
			harness.Must(t, err)
			tn.AwaitHeld(scratch.Name, "tethered", wf)

			expire(tn, wf)
			tn.AwaitGone(scratch)
			tn.Await(model.Name, "")
		})
	}
}

func TestClaimWasAudited_AdoptAppliesTheReleaseRules(t *testing.T) {
	tn := parallelTenant(t, "audit")
	plainRun, plain := tn.Run()
	sharedRun, shared := tn.Run()
	other := join(tn, shared.Name)
	_, served := tn.Run()
	serve(tn, served.Name)
	outlivedRun, outlived := tn.Run()
	harness.Create(tn, fixture.Pod(outlived.Name))
	tn.Finish(outlivedRun, wfv1.WorkflowSucceeded)
	goneRun, gone := tn.Run()
	tn.Collect(goneRun)
	harness.Create(tn, fixture.Workflow(goneRun.Name))

	if state := states(tn)[gone.Name]; state != "unowned" {
		t.Errorf("a claim whose run was made again, as by a retry, is %s", state)
	}

	tn.SetMode("enforce")
	wantContains(t, tn.Kubectl("tether", "adopt", "--all", "--yes"), "audit recorded this run", "used-by-service", "outlived-run")
	tn.AwaitHeld(plain.Name, "tethered", plainRun)
	tn.AwaitHeld(shared.Name, "tethered", sharedRun, other)
	wantContains(t, mustFail(tn, "", "adopt", gone.Name, "--workflow", goneRun.Name, "--yes"), "workflow-gone")
	for _, claim := range []*corev1.PersistentVolumeClaim{served, outlived, gone} {
		tn.Await(claim.Name, "audit")
	}
}

func TestStepOnlyTouchedAnOlderClaim_AdoptRefuses(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	claim := harness.Create(tn, fixture.Claim("train-data"))
	// Timestamps count whole seconds.
	harness.Eventually(t, func() error {
		if age := time.Since(claim.CreationTimestamp.Time); age < time.Second {
			return fmt.Errorf("the claim is only %s old", age)
		}
		return nil
	})
	wf := harness.Create(tn, fixture.Workflow("train", fixture.VolumeTemplate("{{workflow.name}}-data")))
	for _, action := range []string{"get", "apply", "create"} {
		template := fixture.VolumeTemplate(claim.Name)
		template.Resource.Action = action
		harness.Create(tn, fixture.ResourcePod(wf, template))
	}
	wantContains(t, mustFail(tn, "", "adopt", claim.Name, "--yes"), "no create step")
	wantContains(t, mustFail(tn, "", "adopt", claim.Name, "--workflow=train", "--yes"), "older than Workflow train")
	tn.Await(claim.Name, "")
}

func TestNoEvidenceIsLeft_WorkflowFlagNamesTheOwner(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := harness.Create(tn, fixture.Workflow("run-"))
	perRun, random := harness.Create(tn, fixture.Claim(wf.Name+"-data")), harness.Create(tn, fixture.Claim(string(uuid.NewUUID())))
	harness.Create(tn, fixture.Claim("datasets"))
	// A driver that ran at the right time is not enough, as other runs' drivers may have too.
	harness.Create(tn, fixture.DriverPod(wf, fixture.Task("size", "1Gi", true)))
	tn.Kubectl("tether", "adopt", "--all", "--yes")
	tn.Await(random.Name, "")
	tn.Await(perRun.Name, "")

	wantContains(t, mustFail(tn, "", "adopt", perRun.Name, random.Name, "datasets", "--workflow", "workflow.argoproj.io/"+wf.Name, "--yes"), "shared-name: Nothing shows", "1 of 3 claims cannot be adopted")
	tn.AwaitHeld(perRun.Name, "tethered", wf)
	tn.AwaitHeld(random.Name, "tethered", wf)
	tn.Await("datasets", "")
}

// answerAfter says yes to the plugin's question once meanwhile has run. The plugin must then fail, and its messages are returned.
func answerAfter(tn *harness.Tenant, meanwhile func(), args ...string) string {
	t := tn.T
	t.Helper()
	cmd := cluster.Command(t.Context(), cluster.Tools.Plugin, append(args, "-n", tn.Name)...)
	stdin, err := cmd.StdinPipe()
	harness.Must(t, err)
	stderr, err := cmd.StderrPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	messages := bufio.NewReader(stderr)
	_, err = messages.ReadString(']')
	harness.Must(t, err)

	meanwhile()
	_, err = io.WriteString(stdin, "yes\n")
	harness.Must(t, err)
	rest, _ := io.ReadAll(messages)
	wantError(t, cmd.Wait(), "exit status 1")
	return string(rest)
}

func TestRunIsDeletedWhileAdoptAsks_ClaimIsLeftAlone(t *testing.T) {
	tn := parallelTenant(t, "audit")
	wf, claim := tn.Run()
	tn.SetMode("enforce")
	wantContains(t, answerAfter(tn, func() { tn.Collect(wf) }, "adopt", "--all"), claim.Name, "changed after the plan")
	tn.Await(claim.Name, "audit")
}
