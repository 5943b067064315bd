package e2e

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// tether runs the plugin through kubectl, and returns its standard output and error together.
func tether(tn *harness.Tenant, stdin string, args ...string) (string, error) {
	cmd := tn.Cluster.Command(tn.T.Context(), tn.Cluster.Tools.Kubectl, append([]string{"tether", "-n", tn.Name}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// mustFail runs the plugin, which must exit non-zero.
func mustFail(tn *harness.Tenant, stdin string, args ...string) string {
	tn.T.Helper()
	out, err := tether(tn, stdin, args...)
	if err == nil {
		tn.T.Fatalf("kubectl tether %v succeeded:\n%s", args, out)
	}
	return out
}

// explained is what explain prints, with its lines unwrapped.
func explained(tn *harness.Tenant, claim string) string {
	tn.T.Helper()
	return unwrapped(tn.Kubectl("tether", "explain", claim))
}

func states(tn *harness.Tenant) map[string]string {
	tn.T.Helper()
	got := map[string]string{}
	for _, item := range harness.ReadStatus(tn.T, tn.Cluster, "-n", tn.Name).Items {
		got[item.Name] = item.State
	}
	return got
}

// relabel changes the mode, and waits until admission follows it.
func relabel(tn *harness.Tenant, mode string) {
	tn.T.Helper()
	tn.SetMode(mode)
	wf := harness.Create(tn, fixture.Workflow("probe-"))
	pod := harness.Create(tn, fixture.VolumePod(wf, "data-"))
	// Each replica has its own cache, and a connection reaches one of them.
	for range 10 {
		if mode == "enforce" {
			awaitAnswer(tn, pod, "tethered", wf)
		} else {
			awaitAnswer(tn, pod, mode)
		}
	}
	tn.Delete(pod)
}

func TestStatus_PutsEachClaimInItsState(t *testing.T) {
	tn := parallelTenant(t, "")
	want := map[string]string{}
	byHand := func(name, state string, change func(*corev1.PersistentVolumeClaim)) {
		claim := fixture.Claim(name)
		if change != nil {
			change(claim)
		}
		want[harness.Create(tn, claim).Name] = state
	}

	_, missed := tn.Run()
	if got := states(tn)[missed.Name]; got != "would-be-tethered" {
		t.Errorf("in an unlabelled namespace, a live run's claim is %s", got)
	}
	relabel(tn, "audit")
	_, audited := tn.Run()
	relabel(tn, "enforce")
	_, tethered := tn.Run()
	_, released := tn.Run()
	serve(tn, released.Name)
	tn.Await(released.Name, "used-by-service")
	want[missed.Name], want[audited.Name], want[tethered.Name], want[released.Name] = "missed", "would-be-tethered", "tethered", "released"

	byHand("old-x7k2p-scratch", "likely-leaked", nil)
	byHand("old-9dq4m-scratch", "likely-leaked", nil)
	byHand(string(uuid.NewUUID())+"-v2", "likely-leaked", nil)
	byHand("0b7a3c52-6d1e-4f7b-9a55-3f0c1de2a901-v2", "likely-leaked", nil)
	byHand("home-jsmth-volume", "unowned", nil)
	byHand("lone-x7k2p-scratch", "unowned", nil)
	harness.Create(tn, fixture.Workflow("old-2z4bc"))
	byHand("old-x7k2p-model", "kept", func(c *corev1.PersistentVolumeClaim) { c.Annotations[fixture.Policy] = "keep" })
	byHand("datasets", "unowned", nil)
	byHand("old-x7k2p-mounted", "unowned", nil)
	harness.Create(tn, fixture.Pod("old-x7k2p-mounted"))
	byHand("old-x7k2p-queued", "unowned", nil)
	queued := fixture.Workflow("queued-")
	queued.Spec.Volumes = fixture.Volumes("old-x7k2p-queued")
	harness.Create(tn, queued)
	byHand("old-x7k2p-served", "service", nil)
	byHand("data-x7k2p-db-0", "service", nil)
	labels := map[string]string{"app": "db"}
	harness.Create(tn, &appsv1.StatefulSet{ObjectMeta: fixture.Meta("x7k2p-db"), Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{*fixture.Claim("data")},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: fixture.Pod().Spec.Containers, Volumes: fixture.Volumes("old-x7k2p-served")},
		},
	}})

	if diff := cmp.Diff(want, states(tn)); diff != "" {
		t.Errorf("states (-want +got):\n%s", diff)
	}
	wantContains(t, explained(tn, "old-x7k2p-scratch"), "fits old-*-scratch", "claim old-9dq4m-scratch", "kubectl tether expire --in 14d")
	totals := harness.ReadStatus(t, cluster, "-n", tn.Name, "--state=service,kept", "--price-per-gib=0.5").Totals
	if diff := cmp.Diff(harness.Total{Claims: 3, Bytes: 3 << 30, MonthlyCost: 1.5}, totals.ByNamespace[tn.Name]); diff != "" || totals.ByState["service"].Claims != 2 {
		t.Errorf("totals are %+v (-want +got):\n%s", totals, diff)
	}
}

func TestStatus_FiltersSortsAndPrices(t *testing.T) {
	tn, other := parallelTenant(t, ""), harness.NewTenant(t, cluster, "")
	for name, size := range map[string]string{"007": "1Gi", "big": "30Gi", "fast": "20Gi"} {
		claim := fixture.Claim(name)
		claim.Labels["test"], claim.Spec.StorageClassName, claim.Spec.Resources.Requests[corev1.ResourceStorage] = "names", new("for-"+name), resource.MustParse(size)
		harness.Create(tn, claim)
	}
	tn.Kubectl("annotate", "pvc", "fast", fixture.Reason+"=shared-name", fixture.Creator+`==1+1;@SUM(A1),"x"/uid`)
	for args, want := range map[string]string{
		"--sort-by=Size": "big fast 007", "--sort-by=cost --price-per-gib=0.1,for-fast=1": "fast big 007", "--reason=shared-name": "fast", "--reason=none": "007 big",
		"--older-than=1d": "", "--older-than=0": "007 big fast", "pvc/fast 007": "007 fast",
	} {
		var names []string
		for line := range strings.Lines(tn.Kubectl(strings.Fields("tether status --no-headers " + args)...)) {
			names = append(names, strings.Fields(line)[0])
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s lists %q, want %q", args, got, want)
		}
	}

	rows, err := csv.NewReader(strings.NewReader(tn.Kubectl("tether", "status", "-o", "csv", "--price-per-gib=for-fast=0.5"))).ReadAll()
	harness.Must(t, err)
	var got []string
	for _, row := range rows {
		got = append(got, strings.Join([]string{row[1], row[2], row[6], row[11]}, "|"))
	}
	if diff := cmp.Diff([]string{"name|bytes|runs|monthlyCost", "'007|1073741824||", "big|32212254720||", `fast|21474836480|'=1+1;'@SUM(A1),"x"|10.00`}, got); diff != "" {
		t.Errorf("CSV (-want +got):\n%s", diff)
	}
	out, err := tether(tn, "", "status", "-o", "wide", "--price-per-gib=for-fast=0.5,for-bigg=1")
	harness.Must(t, err)
	wantContains(t, out, "EXPIRES", "have no price: for-007, for-big", "priced classes: for-bigg")

	// With -A, the bare name could be taken for the namesake that was not selected.
	harness.Create(other, fixture.Claim("big"))
	wantContains(t, mustFail(tn, "", "status", "-A", "-l", "test=names", "-o", "name"), "shares its name with a claim in "+other.Name)
}

func TestNamespaceEditorUsesThePlugin_ItIsQuietAndFitsTheScreen(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	harness.Must(t, cluster.AddEditor(t.Context(), tn.Name, "editor"))
	wf := harness.Create(tn, fixture.Workflow("churn-training-pipeline-"))
	tn.Provision(wf, "workspace", "retained")
	tn.CreateAs(harness.Create(tn, fixture.StepPod(wf)), fixture.Claim(string(uuid.NewUUID())+"-dataset"))
	harness.Create(tn, fixture.Claim(wf.Name+"-checkpoints"))
	leak(tn, 2)
	for _, args := range []string{
		"status", "status --price-per-gib=0.1", "explain old-x7k2b-scratch", "adopt " + wf.Name + "-checkpoints --workflow=" + wf.Name + " --dry-run",
	} {
		out, err := tether(tn, "", strings.Fields(args+" --as=editor")...)
		harness.Must(t, err)
		if wantNarrow(t, out); strings.Contains(out, "Warning:") || strings.Contains(out, "--tls-server-name") {
			t.Errorf("%s is noisy:\n%s", args, out)
		}
	}
	if got, want := tn.Kubectl("tether", "version"), tn.Kubectl("tether", "--version"); got != want || !strings.Contains(got, "version v") {
		t.Errorf("version prints %q, and --version %q", got, want)
	}

	out, err := tether(tn, "", "status", "--as=editor")
	harness.Must(t, err)
	wantContains(t, unwrapped(out), "likely-leaked 2 2Gi", "is a guess")

	tn.Kubectl("label", "pvc", "old-x7k2b-scratch", "project=churn")
	out, err = tether(tn, "", "keep", "-l", "project=churn", "--as=editor")
	harness.Must(t, err)
	wantContains(t, unwrapped(out), "Skipped 1 claim", "old-x7k2b-scratch (unowned)", "nothing was changed")
}

func TestTenantForgesTerminalCodes_TheyAreEscaped(t *testing.T) {
	tn := parallelTenant(t, "")
	claim := fixture.Claim("data")
	claim.Annotations[fixture.Reason], claim.Annotations[fixture.Creator] = "\x1b[2Jx\ty\x7f\u009b\uffff", "a\nb\x1b]0;/uid"
	harness.Create(tn, claim)
	for _, out := range []string{tn.Kubectl("tether", "status"), tn.Kubectl("tether", "explain", "data"), tn.Kubectl("tether", "status", "-o", "yaml"), tn.Kubectl("tether", "explain", "data", "-o", "json")} {
		if strings.ContainsAny(out, "\x1b\t\x7f\u009b") || !strings.Contains(out, `[2Jx\ty`) {
			t.Errorf("want the text escaped, got %q", out)
		}
	}
}

func TestClusterLacksWhatIsNamed_PluginSaysSo(t *testing.T) {
	tn := parallelTenant(t, "")
	for args, cause := range map[string]string{
		"status absent":        `has no claim "absent"`,
		"status -n absent":     `"absent" not found`,
		"status --as=nobody":   "you need permission to list persistentvolumeclaims",
		"explain absent":       `has no claim "absent"`,
		"explain pod/x":        "is not a claim",
		"keep --all -n absent": `"absent" not found`,
		"doctor -n absent":     `"absent" not found`,
	} {
		wantContains(t, mustFail(tn, "", strings.Fields(args)...), cause)
	}
}

func TestKubectlAsksForCompletions_PluginAnswers(t *testing.T) {
	tn := parallelTenant(t, "")
	harness.Create(tn, fixture.Claim("datasets"))
	for args, want := range map[string]string{
		"": "doctor", "status --state": "likely-leaked", "status -o": "wide", "status -n": tn.Name, "status --context": "sandbox", "explain -n " + tn.Name: "datasets",
	} {
		wantContains(t, harness.Kubectl(t, cluster, append(strings.Fields("__complete tether "+args), "")...), want)
	}
}

func TestServiceNamesATetheredClaimWhileTheServerIsDown_StatusAndExplainWarn(t *testing.T) {
	tn := ownCluster(t)
	_, claim := tn.Run()
	harness.Must(t, tn.Cluster.Scale(t.Context(), 0))
	server := harness.Create(tn, fixture.Deployment(claim.Name))
	out, err := tether(tn, "", "status")
	harness.Must(t, err)
	wantContains(t, out, "Deployment "+server.Name+" names "+claim.Name)
	wantContains(t, explained(tn, claim.Name), "It should be released (used-by-service)")
}

func TestUserMayNotListServices_NoClaimIsCalledLeakedAdoptedOrExpired(t *testing.T) {
	tn := parallelTenant(t, "audit")
	leak(tn, 2)
	_, audited := tn.Run()
	tn.SetMode("enforce")
	tn.Kubectl("create", "role", "reader", "--verb=get,list,patch,delete", "--resource=namespaces,persistentvolumeclaims,pods,workflows.argoproj.io")
	tn.Kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
	harness.Must(t, cluster.AwaitAccess(t.Context(), "reader", authorizationv1.ResourceAttributes{Namespace: tn.Name, Verb: "list", Resource: "pods"}, true))
	out, err := tether(tn, "", "status", "--as=reader")
	harness.Must(t, err)
	wantContains(t, out, "you need permission to list deployments.apps, statefulsets.apps")
	if strings.Contains(out, "likely-leaked  ") {
		t.Errorf("a claim is called leaked:\n%s", out)
	}
	wantContains(t, mustFail(tn, "", "adopt", audited.Name, "--yes", "--as=reader"), "A service or job may want it")
	wantContains(t, mustFail(tn, "", "expire", "old-x7k2b-scratch", "--in=0", "--yes", "--as=reader"), "A service or job may want it")
	tn.Await(audited.Name, "audit")
}
