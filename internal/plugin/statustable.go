package plugin

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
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
		{"COST/MONTH", len(s.prices) > 0, func(r claimRow) string { return r.MonthlyCost.String() }},
		{"DISK", wide || anyRetain, func(r claimRow) string { return map[bool]string{true: "Retain"}[r.Retain] }},
		{"CLASS", wide, func(r claimRow) string { return r.StorageClass }},
		{"PODS", wide, func(r claimRow) string { return strconv.Itoa(r.PodCount) }},
		{"EXPIRES", wide, func(r claimRow) string { return timestamp(r.Expires) }},
	}, func(c column) bool { return !c.shown })
}

func deleted(it *inventory.Item, life lifetime.Life, now time.Time) string {
	switch {
	case it.State == lifetime.Terminating:
		return "now"
	case it.TemplatedBy != nil && !it.TemplatedBy.Finished:
		return "at run's end"
	case it.State == lifetime.Owned, life.Blocker == lifetime.OtherOwner:
		return "with owner"
	case !it.State.Doomed():
		return "never"
	case life.Deadline.After(now):
		return "in " + duration.HumanDuration(life.Deadline.Sub(now))
	case !life.Deadline.IsZero():
		return "due"
	}
	switch life.Blocker {
	case lifetime.RunExists:
		if it.Claim.Held() {
			return "run + " + duration.HumanDuration(life.Length)
		}
		return "with run"
	case lifetime.Mistyped, lifetime.NoLength, lifetime.UnreadableDate:
		return "never"
	default:
		return "waiting"
	}
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

func (s *status) printTables(report statusReport) error {
	claims := make(table, 1+len(report.Items))
	for _, c := range s.columns(report) {
		claims[0] = append(claims[0], c.heading)
		for i, row := range report.Items {
			claims[i+1] = append(claims[i+1], cmp.Or(display.Text(c.cell(row)), "-"))
		}
	}
	// A script counts the columns, so for it they do not depend on the width.
	if s.noHeaders {
		return claims[1:].print(s.Out)
	}
	var dropped []string
	if s.output.value != "wide" {
		dropped = claims.fit("RUN", "REASON", "DISK", "AGE")
	}
	var states []string
	for _, state := range lifetime.All() {
		states = append(states, string(state))
	}
	tables := []table{claims, append(s.totalsTable("STATE", states, report.Totals.ByState), s.totalRow("total", report.Totals.All))}
	if s.allNamespaces {
		tables = append(tables, s.totalsTable("NAMESPACE", report.namespaces(), report.Totals.ByNamespace))
	}
	for i, t := range tables {
		if i > 0 {
			say(s.Out, "")
		}
		if err := t.print(s.Out); err != nil {
			return err
		}
	}
	if len(dropped) > 0 {
		say(s.ErrOut, "\nLeft out to fit, and shown by -o wide: %s.", strings.Join(dropped, ", "))
	}
	return nil
}

func (s *status) totalsTable(heading string, order []string, totals map[string]total) table {
	rows := table{{heading, "CLAIMS", "SIZE"}}
	if len(s.prices) > 0 {
		rows[0] = append(rows[0], "COST/MONTH")
	}
	for _, key := range order {
		if t, ok := totals[key]; ok {
			rows = append(rows, s.totalRow(key, t))
		}
	}
	return rows
}

func (s *status) totalRow(key string, t total) []string {
	row := []string{key, strconv.Itoa(t.Claims), display.Size(t.Bytes)}
	if len(s.prices) > 0 {
		row = append(row, cmp.Or(t.MonthlyCost.String(), "-"))
	}
	return row
}

// printReleasedVolumes keeps out of output that is meant for a program.
func (s *status) printReleasedVolumes(t *volumeTotal) {
	if t == nil || t.Volumes == 0 || s.output.structured() {
		return
	}
	w, cost := s.Out, ""
	if s.noHeaders || s.output.value == "csv" || s.output.value == "name" {
		w = s.ErrOut
	}
	if t.MonthlyCost != nil {
		cost = ", " + t.MonthlyCost.String() + " a month"
	}
	say(w, "\nStill billed, with no claim: %s, %s%s. See: kubectl get pv", display.Count(t.Volumes, "Released volume"), display.Size(t.Bytes), cost)
}
