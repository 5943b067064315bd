package inventory

import (
	"regexp"
	"strings"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var (
	// These look generated, having no vowels, but are words: mssql, https, gpt2l, ftpdb.
	wordPart = regexp.MustCompile(`sql|ttp|ftp|nfs|gpt|db$`)
	// A CronWorkflow names its runs by the time, and a ScheduledWorkflow by a hash.
	scheduledPart = regexp.MustCompile(`^[0-9]{9,10}$`)
	// A StatefulSet's claims end in an ordinal, and outlive it by design.
	ordinal = regexp.MustCompile(`-[0-9]{1,4}$`)
)

// looksLikeScratch guesses whether a pipeline made the claim for one run. A
// person may delete on its word, so any sign of another origin wins.
func (it *Item) looksLikeScratch() bool {
	claim := it.Claim
	switch {
	case ownerref.Strictest(claim.Policy, it.Namespace.Policy).Spares(), claim.Static, it.belongsToAnApp():
		return false
	case claim.Reason == ownerref.Audit:
		return true
	case !claim.AwaitsOwner() && claim.Reason != ownerref.WorkflowGone:
		// Admission found a reason to spare it.
		return false
	default:
		// kubectl apply leaves this annotation, and is what people and GitOps tools use. Volume steps mostly use create.
		return hasRunShapedName(claim.Name) && !it.applied
	}
}

func (it *Item) belongsToAnApp() bool {
	for key := range it.Labels {
		if key == "app" || key == "release" || strings.HasPrefix(key, "app.kubernetes.io/") || strings.HasPrefix(key, "helm.sh/") {
			return true
		}
	}
	return false
}

func hasRunShapedName(name string) bool {
	if ordinal.MatchString(name) {
		return false
	}
	// The run's part is never the first word, and the step adds a word after it.
	words := strings.Split(name, "-")
	for i := 1; i < len(words)-1; i++ {
		if ownerref.GeneratedFrom("-"+words[i], "-") && !wordPart.MatchString(words[i]) || scheduledPart.MatchString(words[i]) {
			return true
		}
	}
	return ownerref.HoldsUUID(name)
}
