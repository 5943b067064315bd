package mutate

import (
	"cmp"
	"context"
	"fmt"

	"go.uber.org/zap"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// workflowHandler is the KFP v1 cache guard. Where it does not act, the step's
// claim is left unowned as cacheable-step, so failing open strands no run.
type workflowHandler struct {
	Options
	metrics metrics
}

func (h workflowHandler) admit(ctx context.Context, log *zap.Logger, req admission.Request) (admission.Response, error) {
	if req.Operation != admissionv1.Create || req.Kind.Kind != "Workflow" {
		return admission.Allowed(""), nil
	}
	wf, err := h.Formats.Workflow(req.Object.Raw)
	if err != nil {
		return admission.Response{}, err
	}
	log = log.With(zap.String("workflow", cmp.Or(wf.Name, wf.GenerateName)))
	ns, err := h.Cached.Namespace(ctx, req.Namespace)
	if err != nil {
		h.metrics.errors.WithLabelValues(causeLookup).Inc()
		log.Warn("cache guard skipped", zap.Error(err))
		return admission.Allowed(""), nil
	}

	uncached := sets.New[string]()
	for _, t := range ownerref.Uncached(ns, wf.Workflow) {
		uncached.Insert(t.Name)
	}
	var patch []jsonpatch.Operation
	var names []string
	for i, name := range wf.CachedSteps {
		if name != "" && uncached.Has(name) {
			patch = append(patch, setEntry(fmt.Sprintf("/spec/templates/%d/metadata/labels", i), ownerref.CacheEnabledLabel, "false"))
			names = append(names, name)
		}
	}
	dryRun := ptr.Deref(req.DryRun, false)
	if !dryRun {
		h.metrics.uncached.Add(float64(len(patch)))
	}
	log.Info("cache guard", zap.Strings("cachingTurnedOff", names), zap.Bool("dryRun", dryRun))
	return admission.Patched("", patch...), nil
}
