package plugin

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// statusReport is the JSON of status. Its field names are a promise.
type statusReport struct {
	Items []claimRow `json:"items"`
	statusTotals

	// classes are the storage classes of all that is totalled.
	classes sets.Set[string]
}

type statusTotals struct {
	Totals struct {
		All         total            `json:"all"`
		ByState     map[string]total `json:"byState"`
		ByNamespace map[string]total `json:"byNamespace"`
		// ReleasedVolumes is absent if claims were filtered, or the user may not list volumes.
		ReleasedVolumes *volumeTotal `json:"releasedVolumes,omitempty"`
	} `json:"totals"`
}

type claimRow struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Bytes     int64           `json:"bytes"`
	Created   time.Time       `json:"created"`
	State     lifetime.State  `json:"state"`
	Reason    ownerref.Reason `json:"reason"`
	// Runs are the owning Workflows, or else the one that made the claim.
	Runs         []string         `json:"runs"`
	Expires      time.Time        `json:"expires,omitzero"`
	Blocker      lifetime.Blocker `json:"blocker,omitempty"`
	PodCount     int              `json:"podCount"`
	StorageClass string           `json:"storageClass"`
	Retain       bool             `json:"retain"`
	MonthlyCost  *money           `json:"monthlyCost,omitempty"`

	// deleted is the table's short answer to "will it go, and when?".
	deleted string
}

// orders are the values of --sort-by. Claims arrive in the order of namespace and name, which settles ties.
var orders = map[string]func(a, b claimRow) int{
	"namespace": func(a, b claimRow) int { return cmp.Compare(a.Namespace, b.Namespace) },
	"name":      func(a, b claimRow) int { return cmp.Compare(a.Name, b.Name) },
	"size":      func(a, b claimRow) int { return cmp.Compare(b.Bytes, a.Bytes) },
	"cost": func(a, b claimRow) int {
		return cmp.Or(cmp.Compare(ptr.Deref(b.MonthlyCost, -1), ptr.Deref(a.MonthlyCost, -1)), cmp.Compare(b.Bytes, a.Bytes))
	},
	"age":    func(a, b claimRow) int { return a.Created.Compare(b.Created) },
	"state":  func(a, b claimRow) int { return cmp.Compare(a.State, b.State) },
	"reason": func(a, b claimRow) int { return cmp.Compare(a.Reason, b.Reason) },
	"deleted": func(a, b claimRow) int {
		undated := time.Unix(1<<40, 0)
		return cmp.Or(a.Expires, undated).Compare(cmp.Or(b.Expires, undated))
	},
}

type storage struct {
	// Bytes is a float so that absurd requests cannot overflow it.
	Bytes       float64 `json:"bytes"`
	MonthlyCost *money  `json:"monthlyCost,omitempty"`
}

func (s storage) plus(bytes int64, cost *money) storage {
	return storage{s.Bytes + float64(bytes), s.MonthlyCost.plus(cost)}
}

type total struct {
	Claims int `json:"claims"`
	storage
}

func (t total) plus(row claimRow) total {
	return total{t.Claims + 1, t.storage.plus(row.Bytes, row.MonthlyCost)}
}

type volumeTotal struct {
	Volumes int `json:"volumes"`
	storage
}

func newStatusReport(items []*inventory.Item, p prices) statusReport {
	report := statusReport{Items: make([]claimRow, 0, len(items)), classes: sets.New[string]()}
	totals := &report.Totals
	totals.ByState, totals.ByNamespace = map[string]total{}, map[string]total{}
	for _, it := range items {
		row := newClaimRow(it, p)
		report.Items = append(report.Items, row)
		report.classes.Insert(row.StorageClass)
		totals.All = totals.All.plus(row)
		totals.ByState[string(row.State)] = totals.ByState[string(row.State)].plus(row)
		totals.ByNamespace[row.Namespace] = totals.ByNamespace[row.Namespace].plus(row)
	}
	return report
}

func (r *statusReport) addReleasedVolumes(volumes []inventory.Volume, p prices) {
	if volumes == nil {
		return
	}
	sum := volumeTotal{Volumes: len(volumes)}
	for _, v := range volumes {
		sum.storage = sum.plus(v.Bytes, p.of(v.Bytes, v.StorageClass))
		r.classes.Insert(v.StorageClass)
	}
	r.Totals.ReleasedVolumes = &sum
}

func newClaimRow(it *inventory.Item, p prices) claimRow {
	now := time.Now()
	life := it.Life(now)
	row := claimRow{
		Namespace: it.Claim.Namespace, Name: it.Claim.Name, Bytes: it.Claim.Bytes, Created: it.Claim.Created.UTC(),
		State: it.State, Reason: it.Reason, Runs: []string{}, Expires: life.Deadline.UTC(), Blocker: life.Blocker, deleted: deleted(it, life, now), PodCount: len(it.Pods),
		StorageClass: it.StorageClass, Retain: it.Retain, MonthlyCost: p.of(it.Claim.Bytes, it.StorageClass),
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
