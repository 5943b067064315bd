package mutate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// notice tells the step that makes a tethered claim when that will go, and how to keep it.
func notice(namespace string, c ownerref.Creation, d ownerref.Decision) string {
	run := c.Workflow.Name
	when := "together with Workflow " + run
	if d.Terms != nil {
		retention := d.Terms.Retention(c.Claim)
		onSuccess, _ := retention.After(true)
		onFailure, _ := retention.After(false)
		if onSuccess > 0 {
			when = fmt.Sprintf("%s after Workflow %s is deleted", duration.HumanDuration(onSuccess), run)
		}
		if onFailure != onSuccess {
			when += fmt.Sprintf(" (%s after, if the run fails)", duration.HumanDuration(onFailure))
		}
	}
	// A name from generateName does not exist yet. The Workflow's keep covers all its claims.
	target := fmt.Sprintf("workflow -n %s %s", namespace, run)
	if len(validation.IsDNS1123Subdomain(c.Claim.Name)) == 0 {
		target = fmt.Sprintf("pvc -n %s %s", namespace, c.Claim.Name)
	}
	return fmt.Sprintf("this volume and its data will be deleted %s. To keep it: kubectl annotate %s %s=%s --overwrite", when, target, ownerref.PolicyAnnotation, ownerref.Keep)
}
