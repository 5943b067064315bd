package adopt

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/scene"
)

func TestMake(t *testing.T) {
	const run = "run-x7k2p"
	recorded := func(reason, policy string) func(*scene.Scene) {
		return func(s *scene.Scene) {
			s.Record(reason)
			if s.Step = nil; policy != "" {
				s.Claim.Annotations[fixture.Policy] = policy
			}
		}
	}
	for name, row := range map[string]struct {
		change         func(*scene.Scene)
		workflow, why  string
		swept, adopted bool
	}{
		"a step made it":          {change: func(*scene.Scene) {}, why: "a create step", swept: true, adopted: true},
		"audit recorded it":       {change: recorded("audit", ""), why: "audit recorded", swept: true, adopted: true},
		"no evidence":             {change: func(s *scene.Scene) { s.Step = nil }, why: "name the run"},
		"no evidence, but named":  {change: func(s *scene.Scene) { s.Step = nil }, workflow: run, why: "you named", adopted: true},
		"another run is named":    {change: func(*scene.Scene) {}, workflow: "other", why: `not "other"`, swept: true},
		"a refusal stands":        {change: recorded("not-a-volume-step", ""), workflow: run, why: "annotate it pvc-tether/policy=tether"},
		"a refusal is overruled":  {change: recorded("not-a-volume-step", "tether"), workflow: run, why: "you named", adopted: true},
		"a cache's refusal stays": {change: recorded("cacheable-step", "tether"), workflow: run, why: "cacheable-step: "},
		"released, and named":     {change: recorded("outlived-run", ""), workflow: run, why: "you named", adopted: true},
		"in audit":                {change: func(s *scene.Scene) { s.Namespace.Labels[fixture.Mode] = "audit" }, why: "not labelled", swept: true},
		"a service has no pods": {why: "That is Deployment web.", swept: true, change: func(s *scene.Scene) {
			web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "web"}}
			web.Spec.Template.Spec.Volumes = fixture.Volumes(s.Claim.Name)
			s.More = append(s.More, web)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			row.change(s)
			inv, err := inventory.Load(t.Context(), s.Client(), "team")
			if err != nil {
				t.Fatal(err)
			}
			plan := Make(inv.Items[0], row.workflow)
			if swept := IsCandidate(inv.Items[0]); swept != row.swept || (len(plan.Owners) > 0) != row.adopted || !strings.Contains(plan.Why, row.why) {
				t.Errorf("a candidate for --all: %t; owners: %v; why: %s", swept, plan.Owners, plan.Why)
			}
		})
	}
}
