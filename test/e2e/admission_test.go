package e2e

import (
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// request starts as a resource step of a generated Workflow making a per-run claim. Each row changes that.
type request struct {
	wf    *wfv1.Workflow
	pod   *corev1.Pod
	claim *corev1.PersistentVolumeClaim
}

func (r *request) name(claim string) {
	r.pod, r.claim = fixture.VolumePod(r.wf, claim), fixture.Claim(claim)
}

func (r *request) driver(claim, task string) {
	r.pod, r.claim = fixture.DriverPod(r.wf, task), fixture.Claim(claim)
}

func handNamed(claimTemplate string) func(*wfv1.Workflow) {
	return func(wf *wfv1.Workflow) { *wf = *fixture.Workflow("train", fixture.VolumeTemplate(claimTemplate)) }
}

func policyOnWorkflow(value string) func(*wfv1.Workflow) {
	return func(wf *wfv1.Workflow) { wf.Annotations[fixture.Policy] = value }
}

func TestAdmissionTable(t *testing.T) {
	t.Parallel()
	const runID = "7d1c2b9e-run"
	random := string(uuid.NewUUID())
	userCode := func(r *request) { r.pod = fixture.StepPod(r.wf) }
	for name, row := range map[string]struct {
		mode     string
		workflow func(*wfv1.Workflow)
		change   func(*request)
		reason   string
		warning  string
	}{
		"resource step":            {reason: "tethered"},
		"Argo without emissary":    {change: func(r *request) { r.pod.Spec.Containers[0].Command = []string{"argoexec", "resource", "create"} }, reason: "tethered"},
		"mode in capitals":         {mode: "Enforce", reason: "tethered"},
		"audit":                    {mode: "audit", reason: "audit"},
		"mistyped mode":            {mode: "enforced", reason: "audit", warning: "valid values are enforce, audit and off"},
		"mode off":                 {mode: "off"},
		"mode off in capitals":     {mode: "OFF"},
		"pod without a Workflow":   {change: func(r *request) { r.pod.OwnerReferences = nil }},
		"Workflow not controlling": {change: func(r *request) { r.pod.OwnerReferences[0].Controller = nil }},
		"Workflow of another API group": {change: func(r *request) {
			r.pod.OwnerReferences[0].APIVersion, r.pod.OwnerReferences[0].BlockOwnerDeletion = "flyte.example/v1", nil
		}},
		"setOwnerReference": {change: func(r *request) { r.claim.OwnerReferences = r.pod.OwnerReferences[:1:1] }, reason: "already-owned"},

		"keep on the claim":            {change: func(r *request) { r.claim.Annotations[fixture.Policy] = " Keep " }, reason: "kept"},
		"keep as a label":              {change: func(r *request) { r.claim.Labels[fixture.Policy] = "keep" }, reason: "kept"},
		"keep on the pod":              {change: func(r *request) { r.pod.Annotations[fixture.Policy] = "keep" }, reason: "kept"},
		"keep beats tether":            {workflow: policyOnWorkflow("keep"), change: func(r *request) { r.claim.Annotations[fixture.Policy] = "tether" }, reason: "kept"},
		"unknown policy":               {change: func(r *request) { r.claim.Annotations[fixture.Policy] = "kep\n\x1b[2J" }, reason: "invalid-policy", warning: `"kep\n\x1b[2J"`},
		"mistyped key":                 {change: func(r *request) { r.claim.Annotations["pvc-tether/polcy"] = "keep" }, reason: "invalid-policy", warning: "did you mean pvc-tether/policy?"},
		"mistyped key on the pod":      {change: func(r *request) { r.pod.Labels["pvc-tether.io/policy"] = "keep" }, reason: "invalid-policy", warning: "on the step"},
		"user code, tether as a label": {change: func(r *request) { userCode(r); r.claim.Labels[fixture.Policy] = "Tether" }, reason: "tethered"},
		"volumeName":                   {change: func(r *request) { r.claim.Spec.VolumeName = "pv" }, reason: "static-volume"},
		"selector":                     {workflow: policyOnWorkflow("tether"), change: func(r *request) { r.claim.Spec.Selector = &metav1.LabelSelector{} }, reason: "static-volume"},
		"volumeName, tethered":         {change: func(r *request) { r.claim.Spec.VolumeName, r.claim.Annotations[fixture.Policy] = "pv", "tether" }, reason: "tethered"},
		"user code":                    {change: userCode, reason: "not-a-volume-step"},
		"user code, tethered":          {workflow: policyOnWorkflow("tether"), change: userCode, reason: "tethered"},

		"fixed name":                   {workflow: policyOnWorkflow("tether"), change: func(r *request) { r.name("datasets") }, reason: "shared-name"},
		"fixed name, tethered":         {change: func(r *request) { r.name("datasets"); r.claim.Annotations[fixture.Policy] = "tether" }, reason: "tethered"},
		"generateName":                 {change: func(r *request) { r.name("data-") }, reason: "tethered"},
		"generateName beside a name":   {change: func(r *request) { r.name("data-fixed"); r.claim.GenerateName = "data-" }, reason: "shared-name"},
		"name holds the UID":           {change: func(r *request) { r.name("data-" + string(r.wf.UID)) }, reason: "tethered"},
		"name holds the run id":        {workflow: func(wf *wfv1.Workflow) { wf.Labels["pipeline/runid"] = runID }, change: func(r *request) { r.name(runID + "-data") }, reason: "tethered"},
		"empty run id":                 {workflow: func(wf *wfv1.Workflow) { wf.Labels["pipeline/runid"] = "" }, change: func(r *request) { r.name("data") }, reason: "shared-name"},
		"hand-named, literal name":     {workflow: handNamed("train-data"), reason: "shared-name"},
		"hand-named, name built on it": {workflow: handNamed("{{workflow.name}}-data"), reason: "tethered"},

		"v2 random name":        {change: func(r *request) { r.driver(random+"-data", fixture.Task("pvc_name_suffix", "-data", true)) }, reason: "tethered"},
		"v2 fixed UUID":         {change: func(r *request) { r.driver(random, fixture.Task("pvc_name", random, false)) }, reason: "shared-name"},
		"v2 per-run name":       {change: func(r *request) { r.driver(r.claim.Name, fixture.Task("pvc_name", r.claim.Name, false)) }, reason: "tethered"},
		"v2 named and cached":   {change: func(r *request) { r.driver(r.claim.Name, fixture.Task("pvc_name", r.claim.Name, true)) }, reason: "tethered"},
		"v1 cache key":          {change: func(r *request) { r.pod.Annotations[fixture.CacheKey] = "abc" }, reason: "cacheable-step"},
		"v1 cache key in audit": {mode: "audit", change: func(r *request) { r.pod.Annotations[fixture.CacheKey] = "abc" }, reason: "audit", warning: "enforce will turn this step's caching off"},

		"forged record": {change: func(r *request) {
			r.name("datasets")
			r.claim.Annotations[fixture.Reason], r.claim.Annotations[fixture.Creator] = "tethered", "other/1234"
		}, reason: "shared-name"},
	} {
		t.Run(name, func(t *testing.T) {
			if row.mode == "" {
				row.mode = "enforce"
			}
			tn := parallelTenant(t, row.mode)
			r := request{wf: fixture.Workflow("run-")}
			if row.workflow != nil {
				row.workflow(r.wf)
			}
			r.name(harness.Create(tn, r.wf).Name + "-data")
			if row.change != nil {
				row.change(&r)
			}
			var owners []*wfv1.Workflow
			if row.reason == "tethered" || row.reason == "already-owned" {
				owners = append(owners, r.wf)
			}
			if row.reason == "already-owned" {
				harness.Must(t, cluster.GrantFinalizers(t.Context(), tn.Name))
			}

			var warnings harness.Warnings
			claim, err := tn.TryAs(harness.Create(tn, r.pod), r.claim, &warnings, metav1.CreateOptions{})
			harness.Must(t, err)
			harness.Must(t, checkAdmitted(claim, row.reason, owners...))
			if want := r.wf.Name + "/" + string(r.wf.UID); row.reason != "" && claim.Annotations[fixture.Creator] != want {
				t.Errorf("creator is %q, want %q", claim.Annotations[fixture.Creator], want)
			}
			if isController := row.reason == "already-owned"; len(owners) > 0 && (claim.OwnerReferences[0].Controller != nil) != isController {
				t.Errorf("controller should be set only by the author: %+v", claim.OwnerReferences[0])
			}
			if row.reason == "tethered" {
				row.warning = "this volume and its data will be deleted"
			}
			if got := strings.Join(warnings, "\n"); !strings.Contains(got, row.warning) || row.warning == "" && got != "" {
				t.Errorf("warnings are %q, want %q", got, row.warning)
			}
		})
	}
}

func TestWorkflowTerminating_ClaimIsUnowned(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := fixture.Workflow("run-")
	wf.Finalizers = []string{"example.com/hold"}
	harness.Create(tn, wf)
	pod := harness.Create(tn, fixture.VolumePod(wf, "data-"))
	harness.Must(t, cluster.Client.Delete(t.Context(), wf))
	awaitAnswer(tn, pod, "workflow-gone")
}

// checkAdmitted expects a hold exactly if the claim is tethered.
func checkAdmitted(claim *corev1.PersistentVolumeClaim, reason string, owners ...*wfv1.Workflow) error {
	if reason == "tethered" {
		return harness.CheckHeld(claim, reason, owners...)
	}
	return harness.Check(claim, reason, owners...)
}

// awaitAnswer waits until a dry run from pod gets a reason, for a change that our caches must see first.
func awaitAnswer(tn *harness.Tenant, pod *corev1.Pod, reason string, owners ...*wfv1.Workflow) {
	tn.T.Helper()
	harness.Eventually(tn.T, func() error {
		claim, err := tn.TryAs(pod, fixture.Claim("data-"), &harness.Warnings{}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		return checkAdmitted(claim, reason, owners...)
	})
}

// KFP 8355, Argo 5405.
func TestWorkflowRecreatedUnderItsName_NoClaimGetsAStaleUID(t *testing.T) {
	tn := harness.NewTenant(t, cluster, "enforce")
	first := harness.Create(tn, fixture.Workflow("train"))
	straggler := harness.Create(tn, fixture.VolumePod(first, "data-"))
	// Otherwise the first run's pod would go with it at once.
	harness.PauseCollector(t, cluster)
	tn.Delete(first)
	second := harness.Create(tn, fixture.Workflow("train"))

	awaitAnswer(tn, straggler, "workflow-gone")
	claim := tn.CreateAs(harness.Create(tn, fixture.VolumePod(second, "data-")), fixture.Claim("data-"))
	harness.Must(t, harness.CheckHeld(claim, "tethered", second))
}

func TestClaimIsNotAPipelines_ItNeverReachesUs(t *testing.T) {
	enforced, unlabelled := harness.NewTenant(t, cluster, "enforce"), harness.NewTenant(t, cluster, "")
	requests := func() float64 { return harness.Metric(t, cluster, "pvc_tether_admission_duration_seconds_count") }
	before := requests()

	wf, claim := unlabelled.Run()
	harness.Must(t, harness.Check(claim, ""))
	harness.Must(t, harness.Check(harness.Create(enforced, fixture.Claim("by-a-person")), ""))

	binding := fixture.RoleBinding(unlabelled.Name, fixture.Account, "Role", fixture.Account)
	binding.Name = "visitor"
	harness.Create(enforced, binding)
	visitor := harness.Create(unlabelled, fixture.VolumePod(wf, "data-"))
	token, err := cluster.Node.Token(t.Context(), visitor)
	harness.Must(t, err)
	harness.Eventually(t, func() error {
		_, err := cluster.Run(t.Context(), fixture.Manifest("data-"), cluster.Tools.Kubectl, "create", "-f", "-", "-n", enforced.Name, "--token", token)
		return err
	})
	if after := requests(); after != before {
		t.Errorf("%v requests reached the webhook", after-before)
	}

	enforced.Run()
	if after := requests(); after != before+1 {
		t.Errorf("a pipeline's claim made %v requests, want 1", after-before)
	}
}

func TestAnnotationsAreFull_ClaimStillPasses(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := harness.Create(tn, fixture.Workflow("run-"))
	claim := fixture.Claim("data-")
	claim.Annotations["notes"] = strings.Repeat("<", 256<<10-len("notes"))
	harness.Must(t, harness.Check(tn.CreateAs(harness.Create(tn, fixture.VolumePod(wf, "data-")), claim), ""))
}
