package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// follow runs, in a shell, the commands that explain prints under a goal.
func follow(tn *harness.Tenant, claim, goal string) {
	tn.T.Helper()
	for _, line := range tn.Advice(claim, goal) {
		_, err := tn.Cluster.Run(tn.T.Context(), "y\n", "/bin/sh", "-c", line)
		harness.Must(tn.T, err)
	}
}

func TestCommandsThatExplainPrints_DoWhatTheySay(t *testing.T) {
	t.Parallel()
	t.Run("keep", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		wf, claim := tn.Run()
		follow(tn, claim.Name, "To keep this claim")
		tn.Collect(wf)
		tn.Await(claim.Name, "kept")
	})
	t.Run("remove owners", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		_, tethered := tn.Run()
		anchor := tn.ServiceOwner()
		tn.Patch(tethered, `{"metadata":{"ownerReferences":`+wfv1.MustMarshallJSON(append(tethered.OwnerReferences, anchor))+`}}`)
		owned := fixture.Claim("owned")
		owned.OwnerReferences = []metav1.OwnerReference{anchor}
		follow(tn, harness.Create(tn, owned).Name, "To keep it, remove")
		follow(tn, tethered.Name, "To keep it, remove")
		tn.Await(owned.Name, "")
		tn.Await(tethered.Name, "tethered")
	})
	t.Run("label, then adopt", func(t *testing.T) {
		tn := parallelTenant(t, "")
		wf, claim := tn.Run()
		traceless := harness.Create(tn, fixture.Claim(wf.Name+"-other"))
		follow(tn, claim.Name, "To have future runs' claims deleted")
		follow(tn, claim.Name, "To have this one deleted")
		follow(tn, traceless.Name, "If Workflow "+wf.Name+" made it")
		tn.AwaitHeld(claim.Name, "tethered", wf)
		tn.AwaitHeld(traceless.Name, "tethered", wf)
	})
	t.Run("delete, past a finished pod", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		runToEnd(tn, sequence("run-", fixture.VolumeTemplate("data"), useTemplate("data", "succeed")))
		claim := tn.Await("data", "shared-name")
		follow(tn, "data", "If a cached step made it")
		tn.AwaitGone(claim)
	})
	t.Run("let a terminating claim go", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		claim := fixture.Claim("data")
		claim.Finalizers = []string{"example.com/hold"}
		pod := harness.Create(tn, fixture.Pod(harness.Create(tn, claim).Name))
		tn.FinishPod(pod, corev1.PodSucceeded)
		harness.Must(t, cluster.Client.Delete(t.Context(), claim))
		follow(tn, "data", "To let it go")
		tn.AwaitGone(pod)
	})
}

// Each line for KFP v2 and Argo is applied to the pipeline that it was printed for. test/examples does the same for KFP v1.
func TestPipelineLinesThatExplainPrints_DoWhatTheySay(t *testing.T) {
	t.Parallel()
	const future = "To have it deleted with the run in future"
	text, tether := fixture.Constant[string], fixture.Constant(map[string]string{fixture.Policy: "tether"})
	static, memoized := fixture.VolumeTemplate("{{workflow.name}}-data"), fixture.VolumeTemplate("{{workflow.name}}-data")
	static.Resource.Manifest += `  storageClassName: ""`
	memoized.Memoize = &wfv1.Memoize{Key: "{{workflow.namespace}}", MaxAge: "1h", Cache: &wfv1.Cache{ConfigMap: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "advice"}}}}
	for reason, row := range map[string]struct {
		v2         inputs
		argo       wfv1.Template
		goal, want string
	}{
		"tethered":       {nil, fixture.VolumeTemplate("{{workflow.name}}-data"), "To keep it in future runs", "kept"},
		"static-volume":  {inputs{"storage_class_name": text("")}, static, future, "tethered"},
		"shared-name":    {inputs{"pvc_name": text("data")}, fixture.VolumeTemplate("data"), future, "tethered"},
		"cacheable-step": {inputs{"pvc_name": text("data"), "annotations": tether}, memoized, future, "tethered"},
	} {
		t.Run(reason, func(t *testing.T) {
			tn := parallelTenant(t, "enforce")
			try := func(wf *wfv1.Workflow, reason string) string {
				t.Helper()
				fresh := harness.NewTenant(t, cluster, "enforce")
				runToEnd(fresh, wf)
				claim := onlyClaim(fresh)
				wantReason(fresh, claim, wf, reason)
				tn = fresh
				return claim.Name
			}
			tried := 0
			claim := try(creating(row.v2).Workflow(), reason)
			for _, line := range tn.Advice(claim, row.goal) {
				if strings.HasPrefix(line, "KFP v2") {
					try(withV2Line(t, creating(row.v2), line).Workflow(), row.want)
					tried++
				}
			}
			claim = try(sequence("run-", row.argo), reason)
			for _, line := range tn.Advice(claim, row.goal) {
				if strings.HasPrefix(line, "Argo") {
					try(sequence("run-", withArgoLine(t, *row.argo.DeepCopy(), line)), row.want)
					tried++
				}
			}
			if tried < 2 {
				t.Errorf("explain printed only %d lines for KFP v2 and Argo", tried)
			}
		})
	}
}

// withV2Line edits a pipeline as a line says, and runs it on the oldest KFP that the line allows.
func withV2Line(t *testing.T, p fixture.Pipeline, line string) fixture.Pipeline {
	t.Helper()
	p.Release = "2.0.0"
	if from := regexp.MustCompile(`from ([0-9.]+):`).FindStringSubmatch(line); from != nil {
		p.Release = from[1]
	}
	task := &p.Tasks[0]
	if strings.Contains(line, "without pvc_name") {
		// Annotations need a newer KFP, and were only there for the fixed name.
		delete(task.Inputs, "pvc_name")
		delete(task.Inputs, "annotations")
	}
	if argument := regexp.MustCompile(`CreatePVC\(\.\.\., (\w+)=(.*)\)`).FindStringSubmatch(line); argument != nil {
		task.Inputs[argument[1]] = fixture.Input(`{"runtimeValue":{"constant":` + argument[2] + `}}`)
	} else if task.Uncached = strings.Contains(line, "set_caching_options(False)"); !task.Uncached {
		t.Fatalf("cannot follow %q", line)
	} else if _, annotated := task.Inputs["annotations"]; annotated {
		// The pipeline that this line was printed for has annotations, so it is on 2.17.0 already.
		p.Release = "2.17.0"
	}
	return p
}

func withArgoLine(t *testing.T, template wfv1.Template, line string) wfv1.Template {
	t.Helper()
	manifest := &template.Resource.Manifest
	if field := regexp.MustCompile(`annotations: \{.*\}`).FindString(line); field != "" {
		*manifest = strings.Replace(*manifest, "metadata:\n", "metadata:\n  "+field+"\n", 1)
	} else if field := regexp.MustCompile(`name: ".*"`).FindString(line); field != "" {
		*manifest = regexp.MustCompile(`name: .*`).ReplaceAllLiteralString(*manifest, field)
	} else if template.Memoize = nil; !strings.Contains(line, "remove memoize") {
		t.Fatalf("cannot follow %q", line)
	}
	return template
}

func TestOwnCodeMakesAClaimUnderKFPv1_AdviceLeadsToATetheredOne(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := harness.Create(tn, fixture.Workflow("run-"))
	create := func(name string, claimAnnotations, podAnnotations map[string]string) *corev1.PersistentVolumeClaim {
		pod, claim := fixture.StepPod(wf), fixture.Claim(wf.Name+name)
		pod.Annotations, claim.Annotations = podAnnotations, claimAnnotations
		pod.Annotations[fixture.CacheKey] = "abc"
		return tn.CreateAs(harness.Create(tn, pod), claim)
	}
	const future = "To have it deleted with the run in future"
	database := create("-db", nil, map[string]string{})
	var tether map[string]string
	harness.Must(t, json.Unmarshal([]byte(regexp.MustCompile(`\{.*\}`).FindString(tn.Advice(database.Name, future)[0])), &tether))

	cached := create("-cached", tether, map[string]string{})
	var key, value string
	_, err := fmt.Sscanf(tn.Advice(cached.Name, future)[0], "KFP v1: task.add_pod_annotation(%q, %q)", &key, &value)
	harness.Must(t, err)
	harness.Must(t, harness.CheckHeld(create("-uncached", tether, map[string]string{key: value}), "tethered", wf))

	// Naming the run supplies nothing that admission lacked.
	for claim, reason := range map[string]string{database.Name: "not-a-volume-step", cached.Name: "cacheable-step"} {
		if advice := explained(tn, claim); strings.Contains(advice, "tether adopt") {
			t.Errorf("explain offers adoption: %s", advice)
		}
		wantContains(t, mustFail(tn, "", "adopt", claim, "--workflow", wf.Name, "--yes"), reason+": ")
		tn.Await(claim, reason)
	}
	tn.Annotate(database, fixture.Policy, "tether")
	tn.Kubectl("tether", "adopt", database.Name, "--workflow", wf.Name, "--yes")
	tn.AwaitHeld(database.Name, "tethered", wf)
}

func TestArgoMadeTheClaimFromATemplate_ThePluginPromisesNoRescueButItsDisk(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := fixture.Runnable("run-", wfv1.Template{Name: "wait", Suspend: &wfv1.SuspendTemplate{}})
	wf.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{*fixture.Claim("work")}
	name := harness.Create(tn, wf).Name + "-work"
	tn.Kubectl("wait", "workflow/"+wf.Name, "--for=jsonpath={.status.persistentVolumeClaims[0].name}=work", "--timeout=2m")
	tn.Kubectl("wait", "pvc/"+name, "--for=jsonpath={.status.phase}=Bound", "--timeout=2m")
	claim := tn.Await(name, "", wf)
	if advice := explained(tn, name); strings.Contains(advice, "ownerReferences") {
		t.Errorf("removing its owners would not save it:\n%s", advice)
	}
	tn.Patch(claim, `{"metadata":{"ownerReferences":null,"annotations":{"pvc-tether/policy":"keep"}}}`)
	wantContains(t, tn.Kubectl("tether", "status", name), "at run's end")

	// This is also how docs/operations.md brings a disk back.
	follow(tn, name, "To save its disk")
	tn.Delete(claim)
	tn.Kubectl("wait", "pv/"+claim.Spec.VolumeName, "--for=jsonpath={.status.phase}=Released", "--timeout=2m")
	tn.Kubectl("patch", "pv", claim.Spec.VolumeName, "--type=merge", "-p", `{"spec":{"claimRef":{"name":"restored-keep","uid":null,"resourceVersion":null}}}`)
	harness.Create(tn, fixture.Claim("restored-keep"))
	tn.Kubectl("wait", "pvc/restored-keep", "--for=jsonpath={.spec.volumeName}="+claim.Spec.VolumeName, "--timeout=2m")
}
