package facts

import (
	"strings"
	"testing"
	"unicode"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func FuzzPodArgs(f *testing.F) {
	f.Add("/var/run/argo/argoexec\x00emissary\x00--\x00argoexec\x00resource\x00create", wfv1.MustMarshallJSON(fixture.VolumeTemplate("data")))
	f.Add("driver\x00--type\x00CONTAINER\x00--container={\"image\":\"argostub/createpvc\"}\x00--task\x00"+fixture.Task("pvc_name", "data", true), "")
	f.Add("argoexec\x00emissary\x00--", "null")
	f.Fuzz(func(t *testing.T, argv, template string) {
		pod := fixture.VolumePod(fixture.Workflow("run"), "data")
		pod.Spec.Containers[0].Command, pod.Spec.InitContainers[0].Env[0].Value = strings.Split(argv, "\x00"), template
		switch step := Pod(pod).Step; {
		case step == nil:
		case step.Driver && !strings.Contains(argv, "createpvc"), !step.Driver && !strings.Contains(argv, "argoexec\x00resource\x00"):
			t.Errorf("user code was taken for a volume step: %+v", step)
		case step.RandomName && step.Cacheable:
			t.Errorf("a random name cannot be cached: %+v", step)
		}
	})
}

func FuzzManifest(f *testing.F) {
	f.Add(fixture.Manifest("{{workflow.name}}-{{inputs.parameters.n}}"))
	f.Add("kind: PersistentVolumeClaim\nmetadata: &a {name: '[', annotations: {<<: *a}}")
	f.Add("{{kind: PersistentVolumeClaim")
	f.Fuzz(func(t *testing.T, manifest string) {
		claim, ok := claimOf(manifest)
		template := ownerref.Template{Claim: claim, CacheEnabled: ok}
		enforce := ownerref.Namespace{Label: ownerref.Setting{Value: "enforce", Set: true}}
		if ownerref.NeedsCacheOff(enforce, ownerref.Workflow{}, template) && (claim.Policy.Is("keep") || len(claim.Owners) > 0) {
			t.Errorf("caching was turned off for a claim that will not be tethered: %+v", claim)
		}
	})
}

func FuzzWorkflow(f *testing.F) {
	wf := fixture.Workflow("run", fixture.VolumeTemplate("{{workflow.name}}-{{inputs.parameters.n}}"))
	f.Add([]byte(strings.Replace(wfv1.MustMarshallJSON(wf), `"status":{`,
		`"status":{"nodes":{"a":{"type":"Pod","phase":"Succeeded","templateName":"create-volume","startedAt":"2026-01-01T00:00:00Z"}},`, 1)))
	f.Add([]byte(`{"spec":{"templates":[null,{"steps":[[null]]}]},"status":{"storedTemplates":{"a":7}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		wf, err := argo.ParseWorkflow(data)
		if err != nil {
			return
		}
		if read := Workflow(wf); read.Failed && !read.Finished {
			t.Errorf("failed but not finished: %+v", read)
		}
		for _, step := range RecordedSteps(wf) {
			if step.Workflow.UID != wf.UID || step.Step.Attempt != nil && step.Step.Attempt.Started.IsZero() {
				t.Errorf("evidence without its run or its time: %+v", step)
			}
		}
	})
}

func FuzzAnnotations(f *testing.F) {
	f.Add("enforce", " Keep ", "tethered", "run/uid", "a,b")
	f.Add("\x00\xff", "ke\nep", "", "/", ",,")
	f.Fuzz(func(t *testing.T, mode, policy, reason, creator, coOwners string) {
		pvc := fixture.Claim("data-")
		pvc.Annotations = map[string]string{fixture.Policy: policy, fixture.Reason: reason, fixture.Creator: creator, ownerref.CoOwnersAnnotation: coOwners}
		run := ownerref.Identity{Name: "real", UID: "real-uid"}
		d := ownerref.Decide(ownerref.Creation{
			Namespace: ownerref.Namespace{Label: ownerref.Setting{Value: mode, Set: true}}, Claim: Claim(pvc), Caller: ownerref.PodToken,
			Pod: &ownerref.Pod{Workflow: run, Step: &ownerref.Step{}}, Workflow: &ownerref.Workflow{Identity: run},
		})
		says := func(value, word string) bool { return strings.EqualFold(strings.TrimSpace(value), word) }
		if tethered := d.Reason == ownerref.Tethered; tethered != (says(mode, "enforce") && says(policy, "tether")) || tethered && d.Workflow != run {
			t.Errorf("got %+v", d)
		}
		for _, warning := range d.Warnings {
			if strings.ContainsFunc(warning, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) }) {
				t.Errorf("unsafe warning %q", warning)
			}
		}
	})
}
