package plugin

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// statusReport is the JSON of status. Its field names are a promise.
type statusReport struct {
	Items []claimRow `json:"items"`
	statusTotals
}

type statusTotals struct {
	Totals struct {
		All         total            `json:"all"`
		ByState     map[string]total `json:"byState"`
		ByNamespace map[string]total `json:"byNamespace"`
	} `json:"totals"`
}

type claimRow struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Bytes     int64           `json:"bytes"`
	Created   time.Time       `json:"created"`
	State     inventory.State `json:"state"`
	Reason    ownerref.Reason `json:"reason"`
	// Runs are the owning Workflows, or else the one that made the claim.
	Runs         []string  `json:"runs"`
	Expires      time.Time `json:"expires,omitzero"`
	PodCount     int       `json:"podCount"`
	StorageClass string    `json:"storageClass"`
	Retain       bool      `json:"retain"`
	MonthlyCost  *float64  `json:"monthlyCost,omitempty"`

	// deleted is the table's short answer to "will it go, and when?".
	deleted string
}

type total struct {
	Claims int `json:"claims"`
	// Bytes is a float so that absurd requests cannot overflow it.
	Bytes       float64  `json:"bytes"`
	MonthlyCost *float64 `json:"monthlyCost,omitempty"`
}

func (t total) plus(row claimRow, price *float64) total {
	t.Claims++
	t.Bytes += float64(row.Bytes)
	t.MonthlyCost = cost(t.Bytes, price)
	return t
}

func cost(bytes float64, price *float64) *float64 {
	if price == nil {
		return nil
	}
	return new(math.Round(bytes/(1<<30)**price*100) / 100)
}

func newStatusReport(items []*inventory.Item, price *float64) statusReport {
	report := statusReport{Items: []claimRow{}}
	totals := &report.Totals
	totals.ByState, totals.ByNamespace = map[string]total{}, map[string]total{}
	for _, it := range items {
		row := newClaimRow(it, price)
		report.Items = append(report.Items, row)
		totals.All = totals.All.plus(row, price)
		totals.ByState[string(row.State)] = totals.ByState[string(row.State)].plus(row, price)
		totals.ByNamespace[row.Namespace] = totals.ByNamespace[row.Namespace].plus(row, price)
	}
	return report
}

func newClaimRow(it *inventory.Item, price *float64) claimRow {
	row := claimRow{
		Namespace: it.Claim.Namespace, Name: it.Claim.Name, Bytes: it.Bytes, Created: it.Claim.Created.UTC(),
		State: it.State, Reason: it.Reason, Runs: []string{}, Expires: it.Expiry().UTC(), deleted: deleted(it), PodCount: len(it.Pods),
		StorageClass: it.StorageClass, Retain: it.Retain, MonthlyCost: cost(float64(it.Bytes), price),
	}
	for _, ref := range it.Claim.Owners {
		if ownerref.IsWorkflow(ref) {
			row.Runs = append(row.Runs, ref.Name)
		}
	}
	switch {
	case len(row.Runs) > 0:
	case it.Claim.Creator.Known():
		row.Runs = []string{it.Claim.Creator.Name}
	case it.Evidence.Conclusive:
		row.Runs = []string{it.Evidence.Step.Workflow.Name}
	}
	return row
}

func (r statusReport) namespaces() []string { return slices.Sorted(maps.Keys(r.Totals.ByNamespace)) }
