package inventory

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var (
	// A UUID is a CreatePVC name, a Workflow's UID or a KFP run id.
	uuidPart = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// A generated Workflow's name ends in five of the API server's random letters, which have no vowels.
	generatedPart = regexp.MustCompile(`^[bcdfghjklmnpqrstvwxz2456789]{5}$`)
	// These are words all the same: mssql, https, gpt2l, ftpdb.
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
	case !claim.Undecided() && claim.Reason != ownerref.NoPodIdentity && claim.Reason != ownerref.WorkflowGone:
		// Admission found a reason to spare it.
		return false
	default:
		// People and GitOps tools apply; volume steps create.
		return hasRunShapedName(claim.Name) && it.Object.Annotations[corev1.LastAppliedConfigAnnotation] == ""
	}
}

func (it *Item) belongsToAnApp() bool {
	for key := range it.Object.Labels {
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
		if generatedPart.MatchString(words[i]) && !wordPart.MatchString(words[i]) || scheduledPart.MatchString(words[i]) {
			return true
		}
	}
	return uuidPart.MatchString(name)
}
