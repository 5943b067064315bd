package explain

import "github.com/pvc-tether/pvc-tether/pkg/ownerref"

// What to write in each kind of pipeline. A line names a version wherever it fails on older ones.
const (
	v1CacheOff = `task.add_pod_annotation("pipelines.kubeflow.org/max_cache_staleness", "P0D")`
	v2Random   = `KFP v2:  kubernetes.CreatePVC(..., pvc_name_suffix="-data"), without pvc_name`
)

var keepLines = []string{
	`KFP v1:  dsl.VolumeOp(..., annotations={"pvc-tether/policy": "keep"})`,
	`KFP v2:  kubernetes.CreatePVC(..., pvc_name_suffix="-data-keep"), or any name that ends in -keep`,
	`Argo, or your own code:  annotations: {"pvc-tether/policy": "keep"} in the claim's metadata`,
}

func forFutureRuns(reason ownerref.Reason) (Action, bool) {
	const goal = "To have it deleted with the run in future"
	switch reason {
	case ownerref.Kept:
		return Action{goal + ", leave these out of the pipeline and its namespace", []string{ownerref.PolicyAnnotation + ": keep", "-keep at the end of the claim's name"}}, true
	case ownerref.InvalidPolicy:
		return Action{"Remove the mistyped setting. If it meant keep, write", keepLines}, true
	case ownerref.StaticVolume:
		return Action{goal, []string{
			`KFP v1:  dsl.VolumeOp(..., annotations={"pvc-tether/policy": "tether"})`,
			`KFP v2, from 2.17.0:  kubernetes.CreatePVC(..., annotations={"pvc-tether/policy": "tether"})`,
			`Argo, or your own code:  annotations: {"pvc-tether/policy": "tether"} in the claim's metadata`,
		}}, true
	case ownerref.NotAVolumeStep:
		return Action{goal + ", mark it in your code and turn that step's caching off", []string{
			`Your own code:  annotations: {"pvc-tether/policy": "tether"} in the claim's metadata`,
			`KFP v1:  ` + v1CacheOff,
			`KFP v2:  task.set_caching_options(False)`,
		}}, true
	case ownerref.SharedName:
		return Action{goal + ", give each run's claim its own name", []string{
			`KFP v1:  dsl.VolumeOp(..., generate_unique_name=True)`,
			v2Random,
			`Argo:    name: "{{workflow.name}}-data"`,
		}}, true
	case ownerref.CacheableStep:
		return Action{goal + ", turn the step's caching off", []string{
			`KFP v1:  ` + v1CacheOff,
			v2Random,
			`KFP v2, from 2.5.0:  task.set_caching_options(False)`,
			`Argo:    remove memoize from the step's template, and from the templates that call it`,
		}}, true
	case ownerref.NoPodIdentity:
		return Action{goal + ", name it after the run, in a resource step", []string{`Argo:    name: "{{workflow.name}}-data"`}}, true
	default:
		return Action{}, false
	}
}
