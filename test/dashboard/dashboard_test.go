// Package dashboard runs the queries of the chart's Grafana dashboard on a real Prometheus, which $PROMETHEUS names.
package dashboard

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/proc"
)

const gib = 1 << 30

// variables are Grafana's, scaled to a scrape every second.
var variables = strings.NewReplacer("$__range", "10m", "$__interval", "2s", "$__rate_interval", "5m")

// queries reads each panel's, by its title.
func queries(t *testing.T) map[string]string {
	t.Helper()
	text, err := os.ReadFile("../../deploy/chart/dashboard.json")
	harness.Must(t, err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	harness.Must(t, json.Unmarshal(text, &dashboard))
	found := map[string]string{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			if found[panel.Title] != "" {
				t.Fatalf("%q has a second query, which this test would not run", panel.Title)
			}
			found[panel.Title] = variables.Replace(target.Expr)
		}
	}
	return found
}

type prometheus struct {
	promv1.API
	t *testing.T
	c *sandbox.Cluster
}

func start(t *testing.T, c *sandbox.Cluster) prometheus {
	t.Helper()
	if os.Getenv("PROMETHEUS") == "" {
		t.Fatal(`$PROMETHEUS is not set; "make test-dashboard" gets it`)
	}
	address, err := proc.FreeAddress()
	harness.Must(t, err)
	config := filepath.Join(c.Dir, "prometheus.yaml")
	harness.Must(t, os.WriteFile(config, []byte(`scrape_configs: [{job_name: pvc-tether, scrape_interval: 1s, file_sd_configs: [{files: [targets.yaml], refresh_interval: 1s}]}]`), 0o600))
	_, err = c.Spawn(nil, os.Getenv("PROMETHEUS"), "--config.file="+config, "--storage.tsdb.path="+filepath.Join(c.Dir, "tsdb"), "--web.listen-address="+address)
	harness.Must(t, err)
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	harness.Must(t, err)
	return prometheus{promv1.NewAPI(client), t, c}
}

// follow scrapes the replicas that run now, and waits until each has been seen for a whole step.
func (p prometheus) follow() {
	p.t.Helper()
	var targets []string
	for _, replica := range p.c.Node.Replicas() {
		targets = append(targets, replica.Address(intstr.FromString("metrics")))
	}
	harness.Must(p.t, os.WriteFile(filepath.Join(p.c.Dir, "targets.yaml"), fmt.Appendf(nil, `[{targets: ["%s"]}]`, strings.Join(targets, `","`)), 0o600))
	p.await(fmt.Sprintf(`sum(pvc_tether_leader{instance=~%q} offset 4s)`, strings.Join(targets, "|")), between{2, 2})
}

type between struct{ least, most float64 }

func exactly(value float64) between { return between{value, value} }

// await waits until a query has series, whose values add up to what is wanted.
func (p prometheus) await(query string, want between) {
	p.t.Helper()
	harness.Eventually(p.t, func() error {
		result, _, err := p.Query(p.t.Context(), query, time.Time{})
		if err != nil {
			return err
		}
		samples, _ := result.(model.Vector)
		sum := 0.0
		for _, sample := range samples {
			// A quantile of no requests is NaN, which Grafana draws as a gap.
			if !math.IsNaN(float64(sample.Value)) {
				sum += float64(sample.Value)
			}
		}
		if len(samples) == 0 || sum < want.least || sum > want.most {
			return fmt.Errorf("%s gives %q, want %v", query, result, want)
		}
		return nil
	})
}

func TestClaimsComeAndGoAcrossARollout_EveryPanelShowsThemOnce(t *testing.T) {
	panels := queries(t)
	c := harness.Start(t, sandbox.Options{})
	harness.Must(t, c.Install(t.Context()))
	tn, p := harness.NewTenant(t, c, "enforce"), start(t, c)
	p.follow()
	first := harness.Create(tn, fixture.Workflow("first-"))
	tn.Provision(first, "scratch", "standard")
	tn.Provision(first, "disk", "retained")
	tn.Delete(first)
	p.await(panels["Claims collected"], exactly(2))

	harness.Must(t, c.AddFlags(t.Context(), "--log-level=info"))
	p.follow()
	second := harness.Create(tn, fixture.Workflow("second-"))
	tn.Provision(second, "scratch", "standard")
	for suffix, keepFor := range map[string]string{"soon": "1h", "later": "3d", "last": "30d"} {
		claim := tn.Provision(second, suffix, "standard")
		tn.Annotate(claim, fixture.KeepFor, keepFor)
		tn.AwaitHeld(claim.Name, "tethered", second)
	}
	tn.WantTethering()
	tn.Delete(second)

	want := map[string]between{
		"Storage reclaimed": exactly(2 * gib), "Claims collected": exactly(3), "Storage reclaimed, by cause": exactly(2 * gib),
		"Due within a day": exactly(gib), "Due within a week": exactly(2 * gib), "Storage by state": exactly(4 * gib),
		// increase() extrapolates a little.
		"New claims, by reason": {7, 9}, "Releases, by reason": exactly(1),
		"Ready replicas": exactly(2), "Replicas out of touch": exactly(0), "Missed claims": exactly(0), "Lost claims": exactly(0), "Failed changes": exactly(0),
		"Certificate expires in": {6 * 24 * 3600, 7 * 24 * 3600}, "Admission time, 99th percentile": {1e-6, 60},
	}
	if titles := slices.Sorted(maps.Keys(panels)); !slices.Equal(titles, slices.Sorted(maps.Keys(want))) {
		t.Fatalf("the dashboard has other panels than this test knows: %q", titles)
	}
	for title, query := range panels {
		p.await(query, want[title])
	}
}
