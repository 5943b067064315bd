package explain

import (
	"fmt"
	"strings"

	"github.com/pvc-tether/pvc-tether/internal/adopt"
	"github.com/pvc-tether/pvc-tether/internal/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// actions put only names that the API server has validated into commands.
func actions(it *inventory.Item) []Action {
	namespace, name := it.Claim.Namespace, it.Claim.Name
	command := func(goal, verb string) Action {
		return Action{goal, []string{fmt.Sprintf("kubectl %s -n %s %s", verb, namespace, name)}}
	}
	actions := []Action{}
	switch it.State {
	case inventory.Terminating:
		if holders := deleteFinishedPods(it); holders != nil {
			actions = append(actions, Action{"To let it go, delete the finished pods", holders})
		}
		return actions
	case inventory.Tethered:
		return []Action{command("To keep this claim", "tether keep"), annotate("To keep it in future runs", ownerref.Keep)}
	case inventory.Owned:
		return []Action{{"To keep it, remove its owners", []string{
			fmt.Sprintf(`kubectl patch pvc -n %s %s --type=merge -p '{"metadata":{"ownerReferences":null}}'`, namespace, name),
		}}}
	case inventory.Service:
		return actions
	default:
	}

	if it.NamespaceObject != nil && it.Namespace.Mode() != ownerref.ModeEnforce {
		actions = append(actions, Action{"To have future runs' claims deleted with them, ask an administrator to run", []string{
			fmt.Sprintf("kubectl label namespace %s %s=enforce --overwrite", namespace, ownerref.ModeLabel),
		}})
	}
	if action, ok := forFutureRuns(it.Reason); ok {
		actions = append(actions, action)
	}
	if len(adopt.Make(it, "").Owners) > 0 {
		actions = append(actions, command("To have this one deleted with its run", "tether adopt"))
	} else if it.Run != nil && len(adopt.Make(it, it.Run.Name).Owners) > 0 {
		actions = append(actions, command("If Workflow "+it.Run.Name+" made it, to have it deleted with that run", "tether adopt --workflow "+it.Run.Name))
	}
	deletion := command("To delete it now, with all its data", "delete pvc")
	if it.Reason == ownerref.CacheableStep {
		deletion.Goal = "To delete it, with all its data, once that step's caching is off for good"
	}
	deletion.Lines = append(deleteFinishedPods(it), deletion.Lines...)
	return append(actions, deletion)
}

// deleteFinishedPods removes those that would hold the claim in Terminating.
func deleteFinishedPods(it *inventory.Item) []string {
	var names []string
	for _, pod := range it.Pods {
		if pod.Finished {
			names = append(names, pod.Name)
		}
	}
	if names == nil {
		return nil
	}
	return []string{fmt.Sprintf("kubectl delete pod -n %s %s", it.Claim.Namespace, strings.Join(names, " "))}
}

func forFutureRuns(reason ownerref.Reason) (Action, bool) {
	const goal = "To have it deleted with the run in future"
	switch reason {
	case ownerref.Kept:
		return Action{goal + ", leave this out of the pipeline", []string{ownerref.PolicyAnnotation + ": keep"}}, true
	case ownerref.InvalidPolicy:
		return annotate("To say what you meant, write keep (or tether)", ownerref.Keep), true
	case ownerref.StaticVolume, ownerref.NotAVolumeStep:
		return annotate(goal, ownerref.Tether), true
	case ownerref.SharedName:
		return Action{goal + ", give each run's claim its own name", []string{
			`KFP v1:  dsl.VolumeOp(..., generate_unique_name=True)`,
			`KFP v2:  kubernetes.CreatePVC(pvc_name_suffix="-data", ...)`,
			`Argo:    name: "{{workflow.name}}-data"`,
		}}, true
	case ownerref.CacheableStep:
		return Action{goal + ", turn the step's caching off", []string{
			`KFP v1:  nothing to write if its name is per-run: pvc-tether does it for runs submitted under enforce`,
			`KFP v2:  create_pvc_task.set_caching_options(False)`,
		}}, true
	case ownerref.NoPodIdentity:
		return Action{goal + ", remove this from the Workflow or Argo's defaults", []string{"executor.serviceAccountName"}}, true
	default:
		return Action{}, false
	}
}

func annotate(goal, policy string) Action {
	entry := fmt.Sprintf("{%q: %q}", ownerref.PolicyAnnotation, policy)
	return Action{goal, []string{
		"KFP v1:  dsl.VolumeOp(..., annotations=" + entry + ")",
		"KFP v2:  kubernetes.CreatePVC(..., annotations=" + entry + ")",
		"Argo:    annotations: " + entry + " in the claim's metadata",
	}}
}
