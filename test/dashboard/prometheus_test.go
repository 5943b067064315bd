package dashboard

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/proc"
)

func program(t *testing.T, variable string) string {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Fatalf(`$%s is not set; "make test-dashboard" gets it`, variable)
	}
	return os.Getenv(variable)
}

type prometheus struct {
	promv1.API
	t *testing.T
	c *sandbox.Cluster
}

// start adds moreConfig to the configuration that scrapes pvc-tether.
func start(t *testing.T, c *sandbox.Cluster, moreConfig string) prometheus {
	t.Helper()
	address, err := proc.FreeAddress()
	harness.Must(t, err)
	config := filepath.Join(c.Dir, "prometheus.yaml")
	const scraping = "scrape_configs: [{job_name: pvc-tether, scrape_interval: 1s, file_sd_configs: [{files: [targets.yaml], refresh_interval: 1s}]}]\n"
	harness.Must(t, os.WriteFile(config, []byte(scraping+moreConfig), 0o600))
	_, err = c.Spawn(nil, program(t, "PROMETHEUS"), "--config.file="+config, "--storage.tsdb.path="+filepath.Join(c.Dir, "tsdb"), "--web.listen-address="+address)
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
	p.await(fmt.Sprintf(`sum(pvc_tether_caches_synced{instance=~%q} offset 4s)`, strings.Join(targets, "|")), between{2, 2})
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
