package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/proc"
)

// notification is part of what Alertmanager sends to a webhook.
type notification struct {
	Receiver string
	Alerts   []struct {
		Labels      struct{ Alertname, Namespace string }
		Annotations struct{ Summary string }
	}
}

// startAlertmanager runs the manual's configuration, with each receiver on loopback. It returns its address.
func startAlertmanager(t *testing.T, c *sandbox.Cluster, received chan<- notification) string {
	t.Helper()
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var n notification
		if json.NewDecoder(r.Body).Decode(&n) == nil && n.Alerts[0].Labels.Alertname == "PvcTetherClaimsDueSoon" {
			received <- n
		}
	}))
	t.Cleanup(receiver.Close)

	config := strings.ReplaceAll(fromTheManual(t, "yaml"), "https://chat.example.com", receiver.URL)
	config = strings.Replace(config, "route:\n", "route:\n  group_wait: 0s\n", 1)
	file := filepath.Join(c.Dir, "alertmanager.yaml")
	harness.Must(t, os.WriteFile(file, []byte(config), 0o600))
	address, err := proc.FreeAddress()
	harness.Must(t, err)
	alertmanager, err := c.Spawn(nil, program(t, "ALERTMANAGER"), "--config.file="+file, "--storage.path="+filepath.Join(c.Dir, "alerts"), "--web.listen-address="+address, "--cluster.listen-address=")
	harness.Must(t, err)
	harness.Must(t, sandbox.UntilUp(t.Context(), alertmanager, func() error {
		response, err := http.Get("http://" + address + "/-/ready")
		if err != nil {
			return err
		}
		return response.Body.Close()
	}))
	return address
}

func TestCountdownStartsInTeamA_TeamAIsNotified(t *testing.T) {
	c := harness.Start(t, sandbox.Options{NoArgoController: true})
	harness.Must(t, c.Install(t.Context()))
	harness.Must(t, c.AddFlags(t.Context(), "--namespace-metrics"))
	received := make(chan notification, 100)
	rules, err := filepath.Abs("../../deploy/chart/alerts.yaml")
	harness.Must(t, err)
	const alerting = "global: {evaluation_interval: 1s}\nrule_files: [%q]\nalerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}"
	p := start(t, c, fmt.Sprintf(alerting, rules, startAlertmanager(t, c, received)))
	p.follow()

	countDown := func(namespace, keepFor string) (*harness.Tenant, string) {
		harness.Must(t, c.AddNamespace(t.Context(), namespace, "enforce"))
		tn := &harness.Tenant{T: t, Cluster: c, Name: namespace}
		wf, claim := tn.Run()
		tn.Annotate(claim, fixture.KeepFor, keepFor)
		tn.Delete(wf)
		return tn, tn.AwaitHeld(claim.Name, "expiring").Name
	}
	countDown("team-b", "30d")
	teamA, claim := countDown("team-a", "3d")

	select {
	case n := <-received:
		if n.Receiver != "team-a" || len(n.Alerts) != 1 || n.Alerts[0].Labels.Namespace != "team-a" {
			t.Fatalf("got %+v", n)
		}
		remedy := regexp.MustCompile(`kubectl annotate .*`).FindString(n.Alerts[0].Annotations.Summary)
		_, err := c.Run(t.Context(), "", "/bin/sh", "-c", strings.Replace(remedy, "NAME", claim, 1))
		harness.Must(t, err)
	case <-time.After(sandbox.Patience()):
		t.Fatal("nobody was notified")
	}
	teamA.Await(claim, "kept")
	p.await("sum(pvc_tether_namespace_due_claims)", exactly(0))
}
