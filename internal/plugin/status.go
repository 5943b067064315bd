package plugin

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
)

const leakCaveat = `"likely-leaked" is a guess from the claim's name and from what is missing. Check before you delete.`

type status struct {
	*app
	selection
	output *format
	states []string
	// price is nil unless costs were asked for.
	price *float64
}

func stateNames() []string {
	var names []string
	for _, state := range inventory.States() {
		names = append(names, string(state))
	}
	return names
}

func (a *app) statusCommand() *cobra.Command {
	s := &status{app: a, selection: selection{all: true}}
	var price float64
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List claims, what will become of them, and the storage they take",
		Long:  "List claims, what will become of them, and the storage they take.\n\n" + leakCaveat,
		Example: `  kubectl tether status -A --price-per-gib 0.10
  kubectl tether status -n team-a --state likely-leaked -o name | xargs -r kubectl delete -n team-a`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("price-per-gib") {
				s.price = &price
			}
			if err := s.validate(cmd.Flags().Changed("state")); err != nil {
				return err
			}
			return s.run(cmd.Context())
		},
	}
	s.addFlags(cmd.Flags())
	s.output = addOutputFlag(cmd, "table", "wide", "json", "yaml", "name")
	cmd.Flags().StringSliceVar(&s.states, "state", nil, "only claims in these states: "+strings.Join(stateNames(), ", "))
	cmd.Flags().Float64Var(&price, "price-per-gib", 0, "what one GiB costs a month, in any currency")
	complete(cmd, "state", cobra.FixedCompletions(stateNames(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (s *status) validate(stateGiven bool) error {
	// An unset shell variable must not turn a list of leaks into a list of everything.
	if stateGiven && len(s.states) == 0 {
		s.states = []string{""}
	}
	for _, state := range s.states {
		if !slices.Contains(stateNames(), state) {
			return fmt.Errorf("--state: %q is not one of %s", state, strings.Join(stateNames(), ", "))
		}
	}
	if s.price != nil && (*s.price < 0 || *s.price > 1e9 || math.IsNaN(*s.price)) {
		return fmt.Errorf("--price-per-gib: %v is not a price", *s.price)
	}
	return s.parse(nil)
}

func (s *status) run(ctx context.Context) error {
	c, namespace, err := s.open(s.allNamespaces)
	if err != nil {
		return err
	}
	inv, err := inventory.Load(ctx, c, namespace)
	if err != nil {
		return err
	}
	s.warn(inv.Warnings...)
	var shown, others []*inventory.Item
	for _, it := range inv.Items {
		if s.matches(it.Labels) && (len(s.states) == 0 || slices.Contains(s.states, string(it.State))) {
			shown = append(shown, it)
			s.warnIfAtRisk(it)
		} else {
			others = append(others, it)
		}
	}

	switch {
	case s.output.structured():
		err = printStatus(s.Out, s.output, newStatusReport(shown, s.price))
	case len(shown) == 0 && len(others) > 0:
		say(s.ErrOut, "Of %s, none matches.", display.Count(len(others), "claim"))
	case len(shown) == 0 && namespace != "":
		say(s.ErrOut, "No claims found in namespace %s.", namespace)
	case len(shown) == 0:
		say(s.ErrOut, "No claims found.")
	case s.output.value == "name":
		err = s.printNames(shown, others)
	default:
		err = s.printTables(newStatusReport(shown, s.price))
	}
	if err == nil && slices.ContainsFunc(shown, func(it *inventory.Item) bool { return it.State == inventory.LikelyLeaked }) {
		say(s.ErrOut, "\n%s", leakCaveat)
	}
	return err
}

func (s *status) warnIfAtRisk(it *inventory.Item) {
	if it.KeptInVain() {
		s.warn(fmt.Sprintf("%s is marked keep, but will still be deleted with its owner; see: kubectl tether explain -n %s %[1]s", it.Claim.Name, it.Claim.Namespace))
	}
	if it.Goes() && it.Service() != "" {
		s.warn(fmt.Sprintf("%s names %s, which has not been released; to keep it: kubectl tether keep -n %s %[2]s", it.Service(), it.Claim.Name, it.Claim.Namespace))
	}
}

// printNames leaves out the namespace, as kubectl does. It refuses where that could get the wrong claim deleted.
func (s *status) printNames(shown, others []*inventory.Item) error {
	elsewhere := map[string]string{}
	for _, it := range others {
		elsewhere[it.Claim.Name] = it.Claim.Namespace
	}
	for _, it := range shown {
		if namespace, clash := elsewhere[it.Claim.Name]; clash {
			return fmt.Errorf("-o name omits the namespace, and %s in %s shares its name with a claim in %s that was not selected; use -n, one namespace at a time",
				it.Claim.Name, it.Claim.Namespace, namespace)
		}
	}
	for _, it := range shown {
		say(s.Out, "persistentvolumeclaim/%s", it.Claim.Name)
	}
	return nil
}
