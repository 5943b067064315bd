package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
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
	return strings.Join(strings.Fields(tn.Kubectl("tether", "explain", claim)), " ")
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
	byHand(string(uuid.NewUUID())+"-v2", "likely-leaked", nil)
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
	totals := harness.ReadStatus(t, cluster, "-n", tn.Name, "--state=service,kept", "--price-per-gib=0.5").Totals
	if diff := cmp.Diff(harness.Total{Claims: 3, Bytes: 3 << 30, MonthlyCost: 1.5}, totals.ByNamespace[tn.Name]); diff != "" || totals.ByState["service"].Claims != 2 {
		t.Errorf("totals are %+v (-want +got):\n%s", totals, diff)
	}
}

func TestStatus_NamesFeedKubectlDelete(t *testing.T) {
	tn, other := parallelTenant(t, ""), harness.NewTenant(t, cluster, "")
	leaked := fixture.Claim("names-x7k2p-scratch")
	leaked.Labels["test"] = "names"
	harness.Create(tn, leaked)
	harness.Create(tn, fixture.Claim("datasets"))
	table, err := tether(tn, "", "status", "-o", "wide")
	harness.Must(t, err)
	wantContains(t, table, "likely-leaked   1        1Gi", "is a guess", "EXPIRES")

	// With -A, the bare name could hit the namesake that is not leaked.
	harness.Create(other, fixture.Claim(leaked.Name))
	wantContains(t, mustFail(tn, "", "status", "-A", "-l", "test=names", "-o", "name"), "shares its name with a claim in "+other.Name)

	tn.Kubectl(append([]string{"delete"}, strings.Fields(tn.Kubectl("tether", "status", "--state", "likely-leaked", "-o", "name"))...)...)
	if diff := cmp.Diff(map[string]string{"datasets": "unowned"}, states(tn)); diff != "" {
		t.Errorf("claims left (-want +got):\n%s", diff)
	}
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

func TestPluginGetsBadInput_ItNamesTheCause(t *testing.T) {
	tn := parallelTenant(t, "")
	for args, cause := range map[string]string{
		"status --state=leaked":        `"leaked" is not one of`,
		"status --state=":              `"" is not one of`,
		"status --price-per-gib=-1":    "not a price",
		"status -o csv":                "the choices are table, wide, json, yaml, name",
		"status -l a=(":                "--selector",
		"status --context=absent":      `"absent"`,
		"status -n absent":             `"absent" not found`,
		"status --as=nobody":           "you need permission to list persistentvolumeclaims",
		"explain absent":               `has no claim "absent"`,
		"explain pod/x":                "is not a claim",
		"keep --all -n absent":         `"absent" not found`,
		"doctor -n absent":             `"absent" not found`,
		"explain":                      "name one claim",
		"keep":                         "or give --all",
		"keep data --for=soon":         "--for takes a length of time",
		"keep --all --for=":            "--for takes",
		"keep --run=":                  "--run takes",
		"keep data -A":                 "cannot be named together",
		"adopt --all --workflow=train": "--workflow needs",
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

func TestUserMayNotListServices_NoClaimIsCalledLeakedOrAdopted(t *testing.T) {
	tn := parallelTenant(t, "audit")
	harness.Create(tn, fixture.Claim("old-x7k2p-scratch"))
	_, audited := tn.Run()
	tn.SetMode("enforce")
	tn.Kubectl("create", "role", "reader", "--verb=get,list,patch,delete", "--resource=namespaces,persistentvolumeclaims,pods,workflows.argoproj.io")
	tn.Kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
	harness.Must(t, cluster.AwaitAccess(t.Context(), "reader", authorizationv1.ResourceAttributes{Namespace: tn.Name, Verb: "list", Resource: "pods"}, true))
	out, err := tether(tn, "", "status", "--as=reader")
	harness.Must(t, err)
	wantContains(t, out, "you need permission to list deployments, statefulsets")
	if strings.Contains(out, "likely-leaked  ") {
		t.Errorf("a claim is called leaked:\n%s", out)
	}
	wantContains(t, mustFail(tn, "", "adopt", audited.Name, "--yes", "--as=reader"), "a service may want it")
	tn.Await(audited.Name, "audit")
}
