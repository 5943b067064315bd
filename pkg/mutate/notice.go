package mutate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// howToKeep is the command that saves a new claim. Most users do not have the plugin.
func howToKeep(namespace string, c ownerref.Creation) string {
	// A name from generateName does not exist yet. The Workflow's keep covers all its claims.
	target := fmt.Sprintf("workflow -n %s %s", namespace, c.Workflow.Name)
	if len(validation.IsDNS1123Subdomain(c.Claim.Name)) == 0 {
		target = fmt.Sprintf("pvc -n %s %s", namespace, c.Claim.Name)
	}
	return fmt.Sprintf("To keep it: kubectl annotate %s %s=%s --overwrite", target, ownerref.PolicyAnnotation, ownerref.Keep)
}
