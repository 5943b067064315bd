package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

type column struct {
	heading string
	shown   bool
	cell    func(claimRow) string
}

func (s *status) columns(report statusReport) []column {
	wide := s.output.value == "wide"
	anyRetain := slices.ContainsFunc(report.Items, func(r claimRow) bool { return r.Retain })
	return slices.DeleteFunc([]column{
		{"NAMESPACE", s.allNamespaces, func(r claimRow) string { return r.Namespace }},
		{"NAME", true, func(r claimRow) string { return r.Name }},
		{"SIZE", true, func(r claimRow) string { return display.Size(float64(r.Bytes)) }},
		{"AGE", true, func(r claimRow) string { return duration.HumanDuration(time.Since(r.Created)) }},
		{"STATE", true, func(r claimRow) string { return string(r.State) }},
		{"DELETED", true, func(r claimRow) string { return r.deleted }},
		{"RUN", true, func(r claimRow) string { return strings.Join(r.Runs, ",") }},
		{"REASON", true, func(r claimRow) string { return string(r.Reason) }},
		{"COST/MONTH", s.price != nil, func(r claimRow) string { return money(r.MonthlyCost) }},
		{"DISK", wide || anyRetain, func(r claimRow) string { return map[bool]string{true: "Retain"}[r.Retain] }},
		{"CLASS", wide, func(r claimRow) string { return r.StorageClass }},
		{"PODS", wide, func(r claimRow) string { return strconv.Itoa(r.PodCount) }},
		{"EXPIRES", wide, func(r claimRow) string { return expiry(r.Expires) }},
	}, func(c column) bool { return !c.shown })
}

func deleted(it *inventory.Item) string {
	length, known := it.Hold()
	switch left := time.Until(it.Expiry()); {
	case it.State == inventory.Terminating:
		return "now"
	case len(it.Claim.OtherOwners()) > 0:
		return "with owner"
	case !it.Goes(), it.Claim.Held() && (!known || it.Claim.Undated), it.Claim.Reason == ownerref.Expiring && it.Claim.Expires.IsZero():
		return "never"
	case !it.Expiry().IsZero() && left <= 0:
		return "due"
	case !it.Expiry().IsZero():
		return "in " + duration.HumanDuration(left)
	case it.Claim.Held():
		return "run + " + duration.HumanDuration(length)
	default:
		return "with run"
	}
}

func money(amount *float64) string { return fmt.Sprintf("%.2f", *amount) }

func expiry(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

func (s *status) printTables(report statusReport) error {
	claims := make([][]string, 1+len(report.Items))
	for _, c := range s.columns(report) {
		claims[0] = append(claims[0], c.heading)
		for i, row := range report.Items {
			claims[i+1] = append(claims[i+1], cmp.Or(display.Text(c.cell(row)), "-"))
		}
	}
	tables := [][][]string{claims, append(s.totalsTable("STATE", stateNames(), report.Totals.ByState), s.totalRow("total", report.Totals.All))}
	if s.allNamespaces {
		tables = append(tables, s.totalsTable("NAMESPACE", report.namespaces(), report.Totals.ByNamespace))
	}
	for i, table := range tables {
		if i > 0 {
			say(s.Out, "")
		}
		if err := printTable(s.Out, table); err != nil {
			return err
		}
	}
	return nil
}

func (s *status) totalsTable(heading string, order []string, totals map[string]total) [][]string {
	table := [][]string{{heading, "CLAIMS", "SIZE"}}
	if s.price != nil {
		table[0] = append(table[0], "COST/MONTH")
	}
	for _, key := range order {
		if t, ok := totals[key]; ok {
			table = append(table, s.totalRow(key, t))
		}
	}
	return table
}

func (s *status) totalRow(key string, t total) []string {
	row := []string{key, strconv.Itoa(t.Claims), display.Size(t.Bytes)}
	if s.price != nil {
		row = append(row, money(t.MonthlyCost))
	}
	return row
}
