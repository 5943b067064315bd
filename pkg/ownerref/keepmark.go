package ownerref

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file knows how people and other tools say "keep" on a claim. Only a whole name or a whole value counts,
// since app=fraud-protection and a driver's destroyOnDelete must not keep every claim.

// The words of a key's name, in lower case and without punctuation.
const (
	keeping  = `keep|retain(?:ed)?|preserved?|protect(?:ed)?|permanent|persist|pinned|locked|(?:legal)?hold|important|undeletable`
	deleting = `(?:auto)?(?:delet(?:e|ed|ion|able)|remov(?:e|al)|prun(?:e|ing)|clean(?:up)?|purge|destroy|expire|gc|garbagecollect(?:ion)?)`
	refusing = `no|not|donot|dont|cannot|never|skip|prevent|disable|exclude(?:from)?|protect(?:ed)?from`
	itself   = `(?:me|this|data|volume|pvc|forever|until)?`
)

var (
	asksToKeep = regexp.MustCompile(`^(?:please)?(?:` + keeping + `|(?:` + refusing + `)(?:` + deleting + `|touch)|` + deleting + `protect(?:ed|ion))` + itself + `$`)
	// asksToDelete is a mark if its value refuses, as in auto-delete=false or Flux's prune=disabled.
	asksToDelete = regexp.MustCompile(`^` + deleting + `$`)
	// aboutItsLife is a mark if its value is forEver, as in retention=forever.
	aboutItsLife = []string{"retention", "lifecycle", "lifetime", "ttl", "expires", "expiry"}
	forEver      = []string{"forever", "permanent", "never", "keep", "retain"}
	// forbidsDeletion is a value that is a mark under any key.
	forbidsDeletion = regexp.MustCompile(`(?i)^\s*(?:do.?not|don.?t|never).?(?:delete|remove)\W*$`)
	refusals        = []string{"false", "no", "off", "0", "disabled", "none"}
	// "never" is no refusal to keep, since do-not-delete=never may mean either.
	refusalsToDelete = append([]string{"never"}, refusals...)
)

// toolMarks are the keys whose names say nothing, each with the values that mean keep.
var toolMarks = map[string][]string{
	"helm.sh/resource-policy":                 {"keep"},
	"argocd.argoproj.io/sync-options":         {"delete=false", "delete=confirm", "prune=false", "prune=confirm"},
	"kapp.k14s.io/delete-strategy":            {"orphan"},
	"cli-utils.sigs.k8s.io/on-remove":         {"keep"},
	"client.lifecycle.config.k8s.io/deletion": {"detach"},
	"kor/used": {"true"},
}

// KeepMark names a label or annotation that is not ours and asks to keep a claim, as in `the label "do-not-delete=true"`.
// It is empty if there is none.
func KeepMark(labels, annotations map[string]string) string {
	mark := ""
	consider := func(place string, entries map[string]string) {
		for key, value := range entries {
			if isKeepMark(key, value) {
				// The same claim always gives the same mark.
				mark = max(mark, fmt.Sprintf("the %s %+.100q", place, key+"="+value))
			}
		}
	}
	consider("label", labels)
	consider("annotation", annotations)
	return mark
}

// KeepCommand is the kubectl command that keeps the claim for good. It needs no plugin.
func (c Claim) KeepCommand() string {
	return fmt.Sprintf("kubectl annotate pvc -n %s %s %s=%s --overwrite", c.Namespace, c.Name, PolicyAnnotation, Keep)
}

func isKeepMark(key, value string) bool {
	// A key such as pvc-tether/keep is a mistake, and is reported as one.
	if strings.Contains(key, keyPrefix) {
		return false
	}
	if values, isToolKey := toolMarks[key]; isToolKey {
		return hasOption(value, values)
	}
	name := letters(key[strings.LastIndex(key, "/")+1:])
	said := Setting{Value: value, Set: true}
	switch {
	case asksToKeep.MatchString(name):
		return !said.isOneOf(refusals...)
	case asksToDelete.MatchString(name):
		return said.isOneOf(refusalsToDelete...)
	case slices.Contains(aboutItsLife, name) && said.isOneOf(forEver...):
		return true
	default:
		return forbidsDeletion.MatchString(value)
	}
}

// hasOption looks through a list with commas between, such as "Validate=false, Delete=false".
func hasOption(list string, wanted []string) bool {
	for option := range strings.SplitSeq(list, ",") {
		if slices.Contains(wanted, strings.ToLower(strings.Join(strings.Fields(option), ""))) {
			return true
		}
	}
	return false
}
