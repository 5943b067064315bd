package bench

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// BenchmarkReaction times the controller on an idle cluster, from a cause to the changed claim. It polls every 50 ms.
func BenchmarkReaction(b *testing.B) {
	c := harness.Start(b, sandbox.Options{NoArgoController: true})
	job := fixture.CustomKindNamed("PyTorchJob")
	harness.Must(b, c.InstallCustomKinds(job))
	harness.Must(b, c.Install(b.Context()))
	_, err := c.Controller(b.Context())
	harness.Must(b, err)
	tn := newTenant(b, c)
	tn.Annotate(tn.Namespace(), fixture.OnFailure, "keep")
	service, other := tn.ServiceOwner(), harness.Create(tn, fixture.Workflow("other"))

	var times []time.Duration
	for range shrunk(20) {
		for name, cause := range map[string]func(*wfv1.Workflow, string){
			"tethered":   func(_ *wfv1.Workflow, claim string) { harness.Create(tn, fixture.StepPod(other, claim)) },
			"kept":       func(wf *wfv1.Workflow, _ string) { tn.Annotate(wf, fixture.Policy, "keep") },
			"failed-run": func(wf *wfv1.Workflow, _ string) { tn.Finish(wf, wfv1.WorkflowFailed) },
			"used-by-service": func(_ *wfv1.Workflow, claim string) {
				harness.Create(tn, fixture.ControlledBy(fixture.Pod(claim), service))
			},
			"used-by-service, no pod": func(_ *wfv1.Workflow, claim string) { harness.Create(tn, fixture.Deployment(claim)) },
			"tethered, no pod": func(_ *wfv1.Workflow, claim string) {
				tn.Patch(other, `{"spec":{"volumes":`+wfv1.MustMarshallJSON(fixture.Volumes(claim))+`}}`)
			},
			"tethered, an output": func(_ *wfv1.Workflow, claim string) {
				tn.Patch(other, `{"status":{"nodes":`+wfv1.MustMarshallJSON(fixture.FinishedSteps([]string{claim}))+`}}`)
			},
			"outlived-run, a PyTorchJob": func(wf *wfv1.Workflow, claim string) {
				tn.Finish(wf, wfv1.WorkflowSucceeded)
				tn.CreateFrom(job.Queued(claim))
			},
			"outlived-run, a Job": func(wf *wfv1.Workflow, claim string) {
				harness.Create(tn, fixture.Job(claim))
				tn.Finish(wf, wfv1.WorkflowSucceeded)
			},
			"outlived-run, a clone": func(wf *wfv1.Workflow, claim string) {
				harness.Create(tn, fixture.Clone(claim))
				tn.Finish(wf, wfv1.WorkflowSucceeded)
			},
			"outlived-run": func(wf *wfv1.Workflow, claim string) {
				harness.Create(tn, fixture.Pod(claim))
				tn.Finish(wf, wfv1.WorkflowSucceeded)
			},
		} {
			reason, _, _ := strings.Cut(name, ",")
			wf, claim := tn.Run()
			start := time.Now()
			cause(wf, claim.Name)
			if reason == "tethered" {
				harness.Eventually(b, func() error {
					return errors.Join(c.Client.Get(b.Context(), client.ObjectKeyFromObject(claim), claim), checkTethered(claim, wf, other))
				})
			} else {
				tn.Await(claim.Name, reason)
			}
			times = append(times, time.Since(start))
		}
	}
	report(b, fmt.Sprint("changes=", len(times)), map[string]float64{"median-ms": milliseconds(quantile(times, .5)), "max-ms": milliseconds(quantile(times, 1))})
}

// BenchmarkIdle counts the requests of a replica in a quiet minute, with none of the optional CRDs. It then times how soon new CRDs are seen.
func BenchmarkIdle(b *testing.B) {
	c := installedWith(b, sandbox.Options{Faulty: true})
	replica := restart(b, c)
	// A fault that does nothing but count.
	c.Faults.SetQuietly(sandbox.Fault{Only: "/"})
	<-time.After(time.Minute)
	report(b, "no-crds", map[string]float64{"requests/min": float64(c.Faults.Hits()), "peak-MiB": residentMiB(b, replica.PID(), "VmHWM")})

	tn := harness.NewTenant(b, c, "enforce")
	var times []time.Duration
	for _, name := range []string{"InferenceService", "RayService", "ScheduledWorkflow"} {
		kind := fixture.CustomKindNamed(name)
		_, claim := tn.Run()
		start := time.Now()
		harness.Must(b, c.InstallCustomKinds(kind))
		tn.CreateFrom(kind.Queued(claim.Name))
		tn.Await(claim.Name, "used-by-service")
		times = append(times, time.Since(start))
	}
	report(b, "new-crd", map[string]float64{"longest-s": quantile(times, 1).Seconds()})
}
