package explain

import (
	"fmt"

	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// templated explains a claim from volumeClaimTemplates, which no mark and no change of owners saves.
func templated(it *inventory.Item) Explanation {
	future := Action{"To keep such data in future, make the claim in a resource step, with this annotation", []string{ownerref.PolicyAnnotation + ": " + ownerref.Keep}}
	// KFP v2 makes a workspace in this way, and has no resource steps.
	if it.TemplatedBy.RunID != "" {
		future = Action{"To keep such data in future, put it on a volume of its own", []string{`kubernetes.CreatePVC(..., pvc_name_suffix="-data-keep")`}}
	}
	return Explanation{
		Why:     fmt.Sprintf("Argo made it from the volumeClaimTemplates of Workflow %s, and deletes it by name. Neither keep nor removing its owners prevents that.", it.TemplatedBy.Name),
		When:    "When the run succeeds, or ends in any way if its volumeClaimGC says OnWorkflowCompletion. Otherwise when the run is deleted. Copy out what you need before then.",
		Actions: append(retainDisk(it), future),
	}
}
