package harness

import (
	"encoding/json"
	"testing"

	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// Status is the JSON that "kubectl tether status" promises.
type Status struct {
	Items  []StatusItem
	Totals struct {
		All                  Total
		ByState, ByNamespace map[string]Total
	}
}

// StatusItem is one claim.
type StatusItem struct {
	Namespace, Name, State, Reason string
	Runs                           []string
	Retain                         bool
}

// Total sums some claims.
type Total struct {
	Claims             int
	Bytes, MonthlyCost float64
}

// ReadStatus runs "kubectl tether status" with more arguments.
func ReadStatus(tb testing.TB, c *sandbox.Cluster, args ...string) Status {
	tb.Helper()
	var status Status
	Must(tb, json.Unmarshal([]byte(Kubectl(tb, c, append([]string{"tether", "status", "-o", "json"}, args...)...)), &status))
	return status
}
