package plugin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/spf13/pflag"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var errChanged = errors.New("it, or what uses it, changed after the plan was made; run the command again")

// proposal is a command that sets claims up to be deleted. It shows its plan, and asks before it changes anything.
type proposal struct {
	*app
	selection
	yes, dryRun bool

	// verb and participle are as in "adopt" and "adopted".
	verb, participle string
	// headings name the cells of a step, and optional those that may be left out to fit.
	headings, optional []string
	// consequence is said before the question.
	consequence string
	// sweeps picks the claims that --all means, and none says why there may be none.
	sweeps func(*inventory.Item) bool
	none   string
	plan   func(context.Context, client.Client, []*inventory.Item) ([]step, error)
}

// step is the plan for one claim.
type step struct {
	claim *ownerref.Claim
	// refusal is empty unless the claim is skipped.
	refusal string
	cells   []string
	// terms are what a person agrees to. They must still hold after the answer.
	terms string
	run   func() (outcome string, err error)
}

func (s step) refused() bool { return s.refusal != "" }

func (p *proposal) addFlags(flags *pflag.FlagSet) {
	p.selection.addFlags(flags)
	flags.BoolVarP(&p.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&p.dryRun, "dry-run", false, "show the plan, and change nothing")
}

func (p *proposal) run(ctx context.Context) error {
	c, namespace, err := p.open(p.allNamespaces)
	if err != nil {
		return err
	}
	steps, err := p.steps(ctx, c, namespace)
	if err != nil {
		return err
	}
	accepted := slices.DeleteFunc(slices.Clone(steps), step.refused)
	var refused error
	if len(p.names) > len(accepted) {
		refused = fmt.Errorf("%d of %s cannot be %s", len(p.names)-len(accepted), display.Count(len(p.names), "claim"), p.participle)
	}
	p.printRefusals(steps)
	if len(accepted) == 0 {
		if len(steps)+len(p.names) == 0 {
			p.remark("%s", p.none)
		}
		say(p.ErrOut, "Nothing to %s.", p.verb)
		return refused
	}
	if err := p.printPlan(accepted); err != nil || p.dryRun {
		return cmp.Or(err, refused)
	}
	if !p.yes {
		if !p.confirm() {
			return errors.New("not confirmed, so nothing was changed; answer yes, or give --yes")
		}
		// The question may have stood open for hours.
		if steps, err = p.steps(ctx, c, namespace); err != nil {
			return err
		}
	}
	return errors.Join(p.runAll(c.Progress, stillAgreed(accepted, steps)), refused)
}

func (p *proposal) steps(ctx context.Context, c client.Client, namespace string) ([]step, error) {
	inv, err := inventory.Load(ctx, c, namespace, p.names...)
	if err != nil {
		return nil, err
	}
	p.warn(inv.Warnings...)
	if err := p.missing(inv, namespace); err != nil {
		say(p.ErrOut, "%v", err)
	}
	return p.plan(ctx, c, slices.DeleteFunc(inv.Items, func(it *inventory.Item) bool {
		return len(p.names) == 0 && (!p.matches(it.Labels) || !p.sweeps(it))
	}))
}

// printRefusals says each cause once, since thousands of claims may share it.
func (p *proposal) printRefusals(steps []step) {
	var causes []string
	names := map[string][]string{}
	for _, s := range steps {
		if !s.refused() {
			continue
		}
		if names[s.refusal] == nil {
			causes = append(causes, s.refusal)
		}
		names[s.refusal] = append(names[s.refusal], p.nameOf(s.claim.Namespace, s.claim.Name))
	}
	for _, cause := range causes {
		say(p.Out, "%s\n  %s\n", display.Wrap("Skipped "+strings.Join(names[cause], ", ")+":", ""), display.Wrap(cause, "  "))
	}
}

func (p *proposal) printPlan(steps []step) error {
	rows, bytes := table{append([]string{"NAMESPACE", "NAME", "SIZE"}, p.headings...)}, 0.0
	for _, s := range steps {
		rows = append(rows, append([]string{s.claim.Namespace, s.claim.Name, display.Size(float64(s.claim.Bytes))}, s.cells...))
		bytes += float64(s.claim.Bytes)
	}
	if !p.allNamespaces {
		rows.drop("NAMESPACE")
	}
	rows.fit(p.optional...)
	if err := rows.print(p.Out); err != nil {
		return err
	}
	say(p.Out, "\n%s", display.Wrap(fmt.Sprintf("To %s: %s, %s in all. %s", p.verb, display.Count(len(steps), "claim"), display.Size(bytes), p.consequence), ""))
	return nil
}

func (p *proposal) confirm() bool {
	_, _ = fmt.Fprint(p.ErrOut, "\nGo ahead? [y/N] ")
	answer, err := bufio.NewReader(p.In).ReadString('\n')
	if err != nil {
		say(p.ErrOut, "")
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// stillAgreed carries out those accepted steps that the current plan has too.
func stillAgreed(accepted, current []step) []job {
	byClaim := map[types.UID]step{}
	for _, s := range current {
		byClaim[s.claim.UID] = s
	}
	var jobs []job
	for _, agreed := range accepted {
		s, found := byClaim[agreed.claim.UID]
		if !found || s.refused() || s.terms != agreed.terms {
			s.run = func() (string, error) { return "", errChanged }
		}
		jobs = append(jobs, job{types.NamespacedName{Namespace: agreed.claim.Namespace, Name: agreed.claim.Name}, s.run})
	}
	return jobs
}

// patchAsPlanned fails if the claim has changed in any way that the plan rests on.
func patchAsPlanned(ctx context.Context, c client.Client, claim ownerref.Claim, patch func(ownerref.Claim) claimpatch.Patch) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		_, err := patch(claim).Apply(ctx, c.Kube.CoreV1())
		if !apierrors.IsConflict(err) {
			return patchError(err)
		}
		current, readErr := live.Reader{Core: c.Kube.CoreV1()}.Claim(ctx, claim.Namespace, claim.Identity)
		if readErr != nil || current == nil {
			return cmp.Or(readErr, errChanged)
		}
		// Binding a volume changes these, and no plan rests on them.
		claim.ResourceVersion, claim.Volume, claim.Bytes = current.ResourceVersion, current.Volume, current.Bytes
		if !reflect.DeepEqual(claim, current.Claim) {
			return errChanged
		}
		return err
	})
	if apierrors.IsConflict(err) {
		return errChanged
	}
	return err
}
