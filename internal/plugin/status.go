package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

const leakCaveat = `"likely-leaked" is a guess. "explain" says what it rests on; "expire" warns before it deletes.`

// noReason stands in --reason for a claim that has none.
const noReason = "none"

type status struct {
	*app
	selection
	output          *format
	states, reasons *choices
	olderThan       period
	sortBy          *choice
	noHeaders       bool
	prices          prices
}

func (a *app) statusCommand() *cobra.Command {
	s := &status{app: a, prices: prices{}}
	cmd := &cobra.Command{
		Use:   "status [CLAIM...]",
		Short: "List claims, what will become of them, and the storage they take",
		Long:  "List claims, what will become of them, and the storage they take.\n\n" + leakCaveat,
		Example: `  kubectl tether status -A --price-per-gib 0.10,fast-ssd=0.17
  kubectl tether status -n team-a --state likely-leaked --older-than 30d --sort-by size
  kubectl tether status -A -o csv > claims.csv`,
		ValidArgsFunction: a.completeClaims,
		RunE: func(cmd *cobra.Command, args []string) error {
			s.all = len(args) == 0
			if err := s.parse(args); err != nil {
				return err
			}
			return s.run(cmd.Context())
		},
	}
	s.addFlags(cmd.Flags())
	s.output = addOutputFlag(cmd, "table", "wide", "json", "yaml", "csv", "name")
	s.states = addChoicesFlag(cmd, "state", "only claims in these states:", lifetime.All())
	s.reasons = addChoicesFlag(cmd, "reason", "only claims with these reasons:", append(ownerref.Reasons(ownerref.AtAdmission | ownerref.AtRelease | ownerref.AtCountdown)[1:], noReason))
	s.sortBy = addChoiceFlag(cmd, "sort-by", "", "put the largest, oldest, costliest or soonest deleted first, by", "namespace", slices.Sorted(maps.Keys(orders))...)
	cmd.Flags().Var(&s.olderThan, "older-than", "only claims older than this, such as 30d")
	cmd.Flags().BoolVar(&s.noHeaders, "no-headers", false, "print only the claims: no headings and no totals")
	cmd.Flags().Var(s.prices, "price-per-gib", "what one GiB costs a month, in any currency: PRICE, CLASS=PRICE, or several with commas between")
	return cmd
}

func (s *status) shows(it *inventory.Item) bool {
	return s.matches(it.Labels) && s.states.allow(string(it.State)) && s.reasons.allow(string(cmp.Or(it.Reason, noReason))) && s.olderThan.hasPassedSince(it.Claim.Created)
}

func (s *status) filtered() bool {
	return len(s.names) > 0 || !s.selector.Empty() || s.states.given() || s.reasons.given() || s.olderThan.text != ""
}

func (s *status) run(ctx context.Context) error {
	c, namespace, err := s.open(s.allNamespaces)
	if err != nil {
		return err
	}
	inv, err := inventory.Load(ctx, c, namespace, s.names...)
	if err != nil {
		return err
	}
	s.warn(inv.Warnings...)
	missing := s.missing(inv, namespace)
	var shown, others []*inventory.Item
	for _, it := range inv.Items {
		if s.shows(it) {
			shown = append(shown, it)
			s.warnIfAtRisk(it)
		} else {
			others = append(others, it)
		}
	}
	leaks := slices.ContainsFunc(shown, func(it *inventory.Item) bool { return it.State == lifetime.LikelyLeaked })
	report := newStatusReport(shown, s.prices)
	slices.SortStableFunc(report.Items, orders[s.sortBy.value])
	// A volume without a claim has no state, labels or age to choose it by.
	if !s.filtered() {
		report.addReleasedVolumes(inv.ReleasedVolumes, s.prices)
	}
	s.warnOfPrices(report)

	switch {
	case s.output.structured():
		err = printStatus(s.Out, s.output, report)
	case s.output.value == "csv":
		err = s.printCSV(report)
	case len(shown) == 0 && len(others) > 0:
		say(s.ErrOut, "Of %s, none matches.", display.Count(len(others), "claim"))
	case len(shown) == 0 && namespace != "":
		say(s.ErrOut, "No claims found in namespace %s.", namespace)
	case len(shown) == 0:
		say(s.ErrOut, "No claims found.")
	case s.output.value == "name":
		err = s.printNames(report.Items, others)
	default:
		err = s.printTables(report)
	}
	if err != nil {
		return err
	}
	s.printReleasedVolumes(report.Totals.ReleasedVolumes)
	if leaks {
		say(s.ErrOut, "\n%s", leakCaveat)
	}
	return missing
}

// warnOfPrices catches a mistyped class, which would make the totals wrong without a sign.
func (s *status) warnOfPrices(report statusReport) {
	unpriced, unused := sets.New[string](), sets.KeySet(s.prices).Delete(anyClass)
	for class := range report.classes {
		if unused.Delete(class); len(s.prices) > 0 && s.prices.of(0, class) == nil {
			unpriced.Insert(cmp.Or(class, "(no class)"))
		}
	}
	if unpriced.Len() > 0 {
		s.warn("the costs leave out these classes, which have no price: " + display.Some(sets.List(unpriced)))
	}
	if unused.Len() > 0 {
		s.warn("nothing listed has these priced classes: " + display.Text(display.Some(sets.List(unused))))
	}
}

func (s *status) warnIfAtRisk(it *inventory.Item) {
	if it.KeptInVain() {
		s.warn(fmt.Sprintf("%s is marked keep, but will still be deleted with its owner; see: kubectl tether explain -n %s %[1]s", it.Claim.Name, it.Claim.Namespace))
	}
	if it.State.Doomed() && it.Service() != "" {
		s.warn(fmt.Sprintf("%s names %s, which has not been released; to keep it: kubectl tether keep -n %s %[2]s", it.Service(), it.Claim.Name, it.Claim.Namespace))
	}
}

// printNames leaves out the namespace, as kubectl does. It refuses where that could get the wrong claim deleted.
func (s *status) printNames(shown []claimRow, others []*inventory.Item) error {
	elsewhere := map[string]string{}
	for _, it := range others {
		elsewhere[it.Claim.Name] = it.Claim.Namespace
	}
	for _, row := range shown {
		if namespace, clash := elsewhere[row.Name]; clash {
			return fmt.Errorf("-o name omits the namespace, and %s in %s shares its name with a claim in %s that was not selected; use -n, one namespace at a time",
				row.Name, row.Namespace, namespace)
		}
	}
	for _, row := range shown {
		say(s.Out, "persistentvolumeclaim/%s", row.Name)
	}
	return nil
}
