package harness

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// Status is the JSON that "kubectl tether status" promises.
type Status struct {
	Items  []StatusItem
	Totals struct {
		All, ReleasedVolumes Total
		ByState, ByNamespace map[string]Total
	}
}

// StatusItem is one claim.
type StatusItem struct {
	Namespace, Name, State, Reason string
	Blocker                        string
	Runs                           []string
	Expires                        time.Time
	PodCount                       int
	Retain                         bool
}

// Total sums some claims.
type Total struct {
	Claims, Volumes    int
	Bytes, MonthlyCost float64
}

// ReadStatus runs "kubectl tether status" with more arguments.
func ReadStatus(tb testing.TB, c *sandbox.Cluster, args ...string) Status {
	tb.Helper()
	var status Status
	Must(tb, json.Unmarshal([]byte(Kubectl(tb, c, append([]string{"tether", "status", "-o", "json"}, args...)...)), &status))
	return status
}

// Advice is what "kubectl tether explain" prints under the goal that starts with the given words.
func (tn *Tenant) Advice(claim, goal string) []string {
	tn.T.Helper()
	var report struct {
		Actions []struct {
			Goal  string
			Lines []string
		}
	}
	Must(tn.T, json.Unmarshal([]byte(tn.Kubectl("tether", "explain", claim, "-o", "json")), &report))
	for _, action := range report.Actions {
		if strings.HasPrefix(action.Goal, goal) {
			return action.Lines
		}
	}
	tn.T.Fatalf("explain offers no %q for %s, only %+v", goal, claim, report.Actions)
	return nil
}
