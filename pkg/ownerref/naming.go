package ownerref

import (
	"path"
	"regexp"
	"strings"
)

var uuidPrefix = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// HasDriverName reports whether the name starts with a UUID, as KFP v2's CreatePVC makes them.
func (c Claim) HasDriverName() bool { return uuidPrefix.MatchString(c.Name) }

// hasPerRunName reports whether no other run would ask for a claim of this name.
func (c Creation) hasPerRunName() bool {
	claim, wf, step := c.Claim, c.Workflow, c.Pod.Step
	switch {
	case claim.nameWasGenerated():
		return true
	case holds(claim.Name, string(wf.UID)), holds(claim.Name, wf.RunID):
		return true
	case holds(claim.Name, wf.Name) && wf.NameGenerated:
		return true
	case step == nil:
		return false
	case step.Driver:
		return step.RandomName && claim.HasDriverName()
	default:
		return wf.buildsFromItsName(step.Template, claim.Name)
	}
}

func holds(name, part string) bool { return part != "" && strings.Contains(name, part) }

// nameWasGenerated accepts an empty name, since admission runs before the name is made.
func (c Claim) nameWasGenerated() bool {
	return c.GenerateName != "" && (c.Name == "" || c.UID != "" && GeneratedFrom(c.Name, c.GenerateName))
}

// GeneratedFrom reports whether the API server could have made name from a
// generateName prefix. The server ignores the prefix when a name is given too.
func GeneratedFrom(name, prefix string) bool {
	// From k8s.io/apiserver/pkg/storage/names.
	const maxPrefix, randomLength = 58, 5
	prefix = prefix[:min(len(prefix), maxPrefix)]
	return prefix != "" && strings.HasPrefix(name, prefix) && len(name) == len(prefix)+randomLength
}

// buildsFromItsName reports whether the step's template made claimName from
// {{workflow.name}}. Template names are not unique across WorkflowTemplates
// and may be unknown, so every template that could be the step's must agree.
func (w *Workflow) buildsFromItsName(template, claimName string) bool {
	found := false
	for _, t := range w.Templates {
		if template != "" && t.Name != template || !w.couldName(t, claimName) {
			continue
		}
		if !strings.Contains(t.Claim.Name, WorkflowNamePlaceholder) {
			return false
		}
		found = true
	}
	return found
}

func (w *Workflow) couldName(t Template, claimName string) bool {
	matches, err := path.Match(w.Resolve(t.Claim.Name), claimName)
	return err == nil && matches
}

// Resolve fills in the Workflow's name and UID.
func (w *Workflow) Resolve(pattern string) string {
	pattern = strings.ReplaceAll(pattern, WorkflowNamePlaceholder, w.Name)
	return strings.ReplaceAll(pattern, WorkflowUIDPlaceholder, string(w.UID))
}
