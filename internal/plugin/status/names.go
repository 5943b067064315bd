package status

import (
	"fmt"
	"io"

	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
)

// WriteNames leaves out the namespace, as kubectl does. It refuses where that could get one of the other claims deleted.
func (r Report) WriteNames(out io.Writer, others []*inventory.Item) error {
	elsewhere := map[string]string{}
	for _, it := range others {
		elsewhere[it.Claim.Name] = it.Claim.Namespace
	}
	for _, row := range r.Items {
		if namespace, clash := elsewhere[row.Name]; clash {
			return fmt.Errorf("-o name omits the namespace, and %s in %s shares its name with a claim in %s that was not selected; use -n, one namespace at a time",
				row.Name, row.Namespace, namespace)
		}
	}
	for _, row := range r.Items {
		if _, err := fmt.Fprintf(out, "persistentvolumeclaim/%s\n", row.Name); err != nil {
			return err
		}
	}
	return nil
}
