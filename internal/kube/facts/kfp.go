package facts

// Names from kubeflow/pipelines: backend/src/cache/server/mutation.go,
// backend/src/common/util/consts.go and backend/src/v2/driver/k8s.go.
const (
	// CacheEnabledLabel sends a pod to the v1 cache when it is exactly "true".
	CacheEnabledLabel = "pipelines.kubeflow.org/cache_enabled"
	// runIDLabel is on every Workflow that KFP submits.
	runIDLabel = "pipeline/runid"

	cacheKeyAnnotation  = "pipelines.kubeflow.org/execution_cache_key"
	stalenessAnnotation = "pipelines.kubeflow.org/max_cache_staleness"
	createPVCImage      = "argostub/createpvc"
)

// neverReused reports whether a step has max_cache_staleness = "P0D". The v1 cache
// still gives it a key, but stores its outputs as stale from the start.
func neverReused(annotations map[string]string) bool {
	return annotations[stalenessAnnotation] == "P0D"
}
