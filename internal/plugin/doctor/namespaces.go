package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// tenants is what was found in the namespaces that have opted in.
type tenants struct {
	optedIn  []string
	enforced map[string]bool
	accounts map[types.NamespacedName]bool
}

func (e *exam) isOptedIn(namespace string) bool {
	_, found := slices.BinarySearch(e.optedIn, namespace)
	return found
}

func (e *exam) checkNamespaces(ctx context.Context) error {
	e.accounts, e.enforced = map[types.NamespacedName]bool{}, map[string]bool{}
	namespaces, err := e.Namespaces(ctx, e.scope)
	if err != nil {
		return err
	}
	modes := map[ownerref.Mode]int{}
	for _, ns := range namespaces {
		for _, mistake := range ownerref.Mistakes(ownerref.OnNamespace, ns.Labels, ns.Annotations) {
			e.fail("kubectl edit namespace "+ns.Name, "%s: %s", ns.Name, mistake)
		}
		switch mode := facts.Namespace(ns).Mode(); {
		case mode == ownerref.ModeOff || ns.DeletionTimestamp != nil:
		case ns.Name == metav1.NamespaceSystem || ns.Name == e.home:
			e.warn(fmt.Sprintf("kubectl label namespace %s %s-", ns.Name, ownerref.ModeLabel), "%s is labelled, but is always excluded", ns.Name)
		default:
			e.optedIn = append(e.optedIn, ns.Name)
			e.enforced[ns.Name] = mode == ownerref.ModeEnforce
			modes[mode]++
		}
	}
	slices.Sort(e.optedIn)
	if len(e.optedIn) == 0 {
		e.warn(fmt.Sprintf("kubectl label namespace %s %s=audit", cmp.Or(e.scope, "<name>"), ownerref.ModeLabel), "none has opted in, so pvc-tether does nothing")
	} else {
		e.ok("%d in enforce, %d in audit", modes[ownerref.ModeEnforce], modes[ownerref.ModeAudit])
	}
	return nil
}
