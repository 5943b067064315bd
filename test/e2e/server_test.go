package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pvc-tether/pvc-tether/test/harness"
)

func TestClaimIsAdmitted_OneLineIsLogged(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf, claim := tn.Run()

	type entry struct{ Msg, Reason, Namespace, Claim, Workflow string }
	var got []entry
	for line := range strings.Lines(harness.Logs(t, cluster)) {
		var e entry
		if err := json.Unmarshal([]byte(line), &e); err != nil && strings.HasSuffix(line, "\n") {
			t.Fatalf("not JSON: %s", line)
		}
		if e.Namespace == tn.Name {
			got = append(got, e)
		}
	}
	if diff := cmp.Diff([]entry{{"decision", "tethered", tn.Name, claim.Name, wf.Name}}, got); diff != "" {
		t.Errorf("log (-want +got):\n%s", diff)
	}
}

func TestSIGTERM_ServerDrainsAndExitsCleanly(t *testing.T) {
	tn := harness.NewTenant(t, cluster, "enforce")
	old := cluster.Node.Replicas()
	harness.Kubectl(t, cluster, "rollout", "restart", "-n", "pvc-tether-system", "deployment/pvc-tether")
	harness.Eventually(t, func() error {
		wf, claim := tn.Run()
		harness.Must(t, harness.CheckHeld(claim, "tethered", wf))
		if old[0].Exited() == nil || old[1].Exited() == nil {
			return errors.New("the old replicas are still running")
		}
		return nil
	})
	for _, replica := range old {
		if replica.ExitCode() != 0 {
			t.Error(replica.Exited())
		}
	}
	harness.Must(t, cluster.AwaitServing(t.Context()))
}

func TestBuiltServer_HasAVersionAndExitsOnAMissingCertificate(t *testing.T) {
	t.Parallel()
	out, err := cluster.Run(t.Context(), "", cluster.Tools.Server, "--version")
	harness.Must(t, err)
	wantContains(t, out, "pvc-tether version v")
	_, err = cluster.Run(t.Context(), "", cluster.Tools.Server, "--cert-dir=/absent")
	wantError(t, err, "exit status 1", "/absent/tls.crt")
}

func TestAlerts_UseMetricsThatExist(t *testing.T) {
	tn := harness.NewTenant(t, cluster, "enforce")
	alerts, err := os.ReadFile(filepath.Join(cluster.Tools.Root, "deploy/chart/alerts.yaml"))
	harness.Must(t, err)
	for _, name := range regexp.MustCompile(`pvc_tether_\w+`).FindAllString(string(alerts), -1) {
		// The first need --namespace-metrics, and "make test-dashboard" fires their alert. The second exists only during a stall.
		if !strings.HasPrefix(name, "pvc_tether_namespace_") && name != unreadableKind {
			harness.Metric(t, cluster, name)
		}
	}

	pause(t)
	tn.Run()
	const failingOpen = `apiserver_admission_webhook_fail_open_count{name="claims.pvc-tether.internal"`
	if !strings.Contains(harness.Kubectl(t, cluster, "get", "--raw", "/metrics"), failingOpen) {
		t.Errorf("the API server does not report %s", failingOpen)
	}
}
