package facts

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/custom"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// readCustom is the one reader for all of custom.Kinds.
func readCustom(object *custom.Object, out *ownerref.Consumer) {
	kind := object.Kind
	out.Kind = kind.Name
	out.Task = kind.Finished != nil
	if out.Task && kind.Finished(object.Status) {
		return
	}
	switch owner := soleOwner(object); {
	case owner == nil:
	case ownerref.IsWorkflow(*owner):
		// It goes with that run, so even a service wants the claim only for a while.
		out.Task = true
		out.Runs = []types.UID{types.UID(clip(string(owner.UID)))}
	case strings.HasPrefix(owner.APIVersion, kind.Group+"/") && slices.Contains(kind.PartOf, owner.Kind):
		return
	}

	found := nameSet{}
	if kind.StartsRuns {
		readTemplate(scheduledRun(object.Spec, found), found, out)
		return
	}
	eachText(object.Spec, found.addText)
	setNames(out, found, found.excess())
}

// soleOwner is nil for an object with several owners, since it outlives any one of them.
func soleOwner(object metav1.Object) *metav1.OwnerReference {
	if owners := object.GetOwnerReferences(); len(owners) == 1 {
		return &owners[0]
	}
	return nil
}

// scheduledRun is the Workflow that a ScheduledWorkflow starts, with the schedule's parameters among its arguments.
// It adds the words of those parameters to found.
func scheduledRun(spec []byte, found nameSet) *argo.Workflow {
	schedule, err := argo.Parse[argo.Schedule](spec)
	if err != nil {
		return &argo.Workflow{TooDense: len(spec) > 0}
	}
	// KFP stores the run as a string, and its older releases as an object. Either may be only the Workflow's spec.
	text := string(schedule.Workflow.Spec)
	_ = json.Unmarshal(schedule.Workflow.Spec, &text)
	run, err := argo.ParseWorkflow([]byte(text))
	isBareSpec := err == nil && len(run.Spec.Templates) == 0 && run.Kind == ""
	if isBareSpec {
		run, err = argo.ParseWorkflow([]byte(`{"spec":` + text + `}`))
	}
	if err != nil {
		run = &argo.Workflow{}
	}
	for _, parameter := range schedule.Workflow.Parameters {
		found.addText([]byte(ptr.Deref(parameter.Value, "")))
	}
	run.Spec.Arguments.Parameters = append(run.Spec.Arguments.Parameters, schedule.Workflow.Parameters...)
	return run
}
