// Package dashboard runs the chart's dashboard and alerts on a real Prometheus and Alertmanager, which $PROMETHEUS and $ALERTMANAGER name.
package dashboard

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

const gib = 1 << 30

// variables are Grafana's, scaled to a scrape every second.
var variables = strings.NewReplacer("$__range", "10m", "$__interval_ms", "2000", "$__interval", "2s", "$__rate_interval", "5m")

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

// fromTheManual is the first code block of a language in docs/operations.md.
func fromTheManual(t *testing.T, language string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/operations.md")
	harness.Must(t, err)
	_, rest, found := strings.Cut(string(page), "```"+language+"\n")
	if !found {
		t.Fatalf("the page has no %s", language)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}

func TestClaimsComeAndGoAcrossARollout_EveryPanelShowsThemOnce(t *testing.T) {
	panels := queries(t)
	c := harness.Start(t, sandbox.Options{})
	harness.Must(t, c.Install(t.Context()))
	harness.Must(t, c.AddFlags(t.Context(), "--namespace-metrics"))
	tn, p := harness.NewTenant(t, c, "enforce"), start(t, c, "")
	p.follow()
	first := harness.Create(tn, fixture.Workflow("first-"))
	tn.Provision(first, "scratch", "standard")
	tn.Provision(first, "disk", "retained")
	tn.Delete(first)
	p.await(panels["Claims collected"], exactly(2))

	harness.Must(t, c.AddFlags(t.Context(), "--log-level=info"))
	// The new replicas count this one before Prometheus has seen them.
	early := harness.Create(tn, fixture.Workflow("early-"))
	tn.Provision(early, "scratch", "standard")
	tn.Delete(early)
	harness.AwaitEach(t, c, gib, "pvc_tether_collected_bytes_total")
	p.follow()
	second := harness.Create(tn, fixture.Workflow("second-"))
	tn.Provision(second, "scratch", "standard")
	for suffix, keepFor := range map[string]string{"soon": "1h", "later": "3d", "last": "30d"} {
		tn.Annotate(tn.Provision(second, suffix, "standard"), fixture.KeepFor, keepFor)
	}
	tn.WantTethering()
	tn.Delete(second)

	want := map[string]between{
		"Storage reclaimed": exactly(3 * gib), "Claims collected": exactly(4), "Storage reclaimed, by cause": exactly(3 * gib),
		"Storage reclaimed, by namespace": exactly(3 * gib), "Due within a week, by namespace": exactly(2 * gib),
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
	p.await(strings.NewReplacer("30d", "10m", "1m", "2s").Replace(fromTheManual(t, "promql")), exactly(3*gib))
}
