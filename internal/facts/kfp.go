package facts

// Names from kubeflow/pipelines: backend/src/cache/server/mutation.go,
// backend/src/common/util/consts.go and backend/src/v2/driver/k8s.go.
const (
	// CacheEnabledLabel sends a pod to the v1 cache when it is exactly "true".
	CacheEnabledLabel = "pipelines.kubeflow.org/cache_enabled"
	// runIDLabel is on every Workflow that KFP submits.
	runIDLabel = "pipeline/runid"

	cacheKeyAnnotation = "pipelines.kubeflow.org/execution_cache_key"
	createPVCImage     = "argostub/createpvc"
)
