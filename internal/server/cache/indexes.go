package cache

import (
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Each index leaves out the objects that its reader does not want, to stay small.
const (
	watchedByRun         = "watched-by-run"
	watchedByNamespace   = "watched-by-namespace"
	undecidedByNamespace = "undecided-by-namespace"
	mountersByClaim      = "mounters-by-claim"
	mountersByWorkflow   = "mounters-by-workflow"
	creatorsByNamespace  = "creators-by-namespace"
	askersByClaim        = "askers-by-claim"
	markersByClaim       = "markers-by-claim"
)

func claimIndexers() toolscache.TypedIndexers[*entry[ownerref.Claim]] {
	return toolscache.TypedIndexers[*entry[ownerref.Claim]]{
		watchedByRun: func(e *entry[ownerref.Claim]) (keys []string, _ error) {
			for _, run := range (ownerref.Usage{Claim: e.facts}).Related() {
				keys = append(keys, string(run.UID))
			}
			return keys, nil
		},
		watchedByNamespace: func(e *entry[ownerref.Claim]) ([]string, error) {
			return keyIf(e.facts.Watched(), e.Namespace), nil
		},
		undecidedByNamespace: func(e *entry[ownerref.Claim]) ([]string, error) {
			return keyIf(e.facts.Undecided(), e.Namespace), nil
		},
	}
}

func podIndexers() toolscache.TypedIndexers[*entry[ownerref.Pod]] {
	return toolscache.TypedIndexers[*entry[ownerref.Pod]]{
		mountersByClaim: func(e *entry[ownerref.Pod]) ([]string, error) { return claimKeys(e.Namespace, e.facts.Claims...), nil },
		askersByClaim: func(e *entry[ownerref.Pod]) ([]string, error) {
			return claimKeys(e.Namespace, live.AskedFor(e.facts)...), nil
		},
		mountersByWorkflow: func(e *entry[ownerref.Pod]) ([]string, error) {
			return keyIf(len(e.facts.Claims) > 0 && e.facts.Workflow.Known(), string(e.facts.Workflow.UID)), nil
		},
		creatorsByNamespace: func(e *entry[ownerref.Pod]) ([]string, error) {
			return keyIf(e.facts.Step != nil && e.facts.Step.Attempt != nil, e.Namespace), nil
		},
	}
}

func workflowIndexers() toolscache.TypedIndexers[*entry[ownerref.Workflow]] {
	return toolscache.TypedIndexers[*entry[ownerref.Workflow]]{
		markersByClaim: func(e *entry[ownerref.Workflow]) (keys []string, _ error) {
			for _, mark := range e.facts.Marks {
				keys = append(keys, claimKeys(e.Namespace, mark.Claim)...)
			}
			return keys, nil
		},
	}
}

func claimKeys(namespace string, names ...string) []string {
	var keys []string
	for _, name := range names {
		keys = append(keys, namespace+"/"+name)
	}
	return keys
}

func keyIf(wanted bool, key string) []string {
	if !wanted {
		return nil
	}
	return []string{key}
}
