package inventory

import (
	"fmt"
	"strings"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// SignOfScratch says what suggests that a pipeline made the claim for one run. It is empty if nothing does.
// A person may expire the claim on its word, so any sign of another origin wins.
func (it *Item) SignOfScratch() string {
	claim := it.Claim
	switch {
	case ownerref.Strictest(claim.Policy, it.Namespace.Policy).Spares(), claim.Retention.Problem() != "", it.Namespace.Retention.Problem() != "":
		return ""
	case claim.Static, it.belongsToAnApp():
		return ""
	case claim.Reason == ownerref.Audit:
		return "Audit recorded that a run made it for itself."
	case !claim.AwaitsOwner() && claim.Reason != ownerref.WorkflowGone:
		// Admission found a reason to spare it.
		return ""
	case it.applied:
		// kubectl apply is what people and GitOps tools use. Volume steps mostly use create.
		return ""
	}
	name := patternOfClaim(claim.Name)
	if name.drawn == "" {
		return ""
	}
	support := it.around.patterns.support(name)
	if claim.Creator.Known() {
		support = "Workflow " + display.Text(claim.Creator.Name) + " made it"
	}
	if support == "" {
		return ""
	}
	return fmt.Sprintf("Its name fits %s, where %s looks generated, and %s.", name.text, name.drawn, support)
}

func (it *Item) belongsToAnApp() bool {
	for key := range it.Labels {
		if key == "app" || key == "release" || strings.HasPrefix(key, "app.kubernetes.io/") || strings.HasPrefix(key, "helm.sh/") {
			return true
		}
	}
	return false
}

// Grounds is SignOfScratch in a word or two, or else the claim's state or the reason for its release.
func (it *Item) Grounds() string {
	switch {
	case it.State == lifetime.Released:
		return display.Text(string(it.Reason))
	case it.State != lifetime.LikelyLeaked:
		return string(it.State)
	case it.Claim.Creator.Known():
		return "its run is gone"
	default:
		return "fits " + patternOfClaim(it.Claim.Name).text
	}
}
