package facts

import (
	"maps"
	"slices"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Workflow reads a Workflow and its claim templates.
func Workflow(wf *argo.Workflow) ownerref.Workflow {
	out := WorkflowHeader(wf)
	for _, t := range wf.AllTemplates() {
		if template, ok := Template(wf, t); ok {
			out.Templates = append(out.Templates, template)
		}
	}
	return out
}

// WorkflowHeader reads all but the templates.
func WorkflowHeader(wf *argo.Workflow) ownerref.Workflow {
	return ownerref.Workflow{
		Identity:      ownerref.Identity{Name: wf.Name, UID: wf.UID},
		RunID:         wf.Labels[runIDLabel],
		Policy:        policy(wf.Annotations, wf.Labels),
		NameGenerated: ownerref.GeneratedFrom(wf.Name, wf.GenerateName) || slices.ContainsFunc(wf.OwnerReferences, IsScheduler),
		Terminating:   wf.DeletionTimestamp != nil,
		Finished:      wf.Status.Phase.Completed(),
		Failed:        wf.Status.Phase == wfv1.WorkflowFailed || wf.Status.Phase == wfv1.WorkflowError,
	}
}

// IsScheduler reports whether an owner starts Workflows on a schedule, naming each afresh.
func IsScheduler(ref metav1.OwnerReference) bool {
	group, _, _ := strings.Cut(ref.APIVersion, "/")
	return group == "kubeflow.org" && ref.Kind == "ScheduledWorkflow" || group == "argoproj.io" && ref.Kind == "CronWorkflow"
}

// Template reads one template of wf, if it describes a claim.
func Template(wf *argo.Workflow, t *argo.Template) (ownerref.Template, bool) {
	claim, ok := templateClaim(t)
	if !ok {
		return ownerref.Template{}, false
	}
	annotations, labels := podMetadata(wf, t)
	return ownerref.Template{
		Name:         t.Name,
		Claim:        claim,
		PodPolicy:    policy(annotations, labels),
		CacheEnabled: labels[CacheEnabledLabel] == "true",
	}, true
}

// podMetadata merges as Argo does: the template's values win.
func podMetadata(wf *argo.Workflow, t *argo.Template) (annotations, labels map[string]string) {
	annotations, labels = map[string]string{}, map[string]string{}
	for _, metadata := range []wfv1.Metadata{wf.Status.StoredSpec.PodMetadata, wf.Spec.PodMetadata, t.Metadata} {
		maps.Copy(annotations, metadata.Annotations)
		maps.Copy(labels, metadata.Labels)
	}
	return annotations, labels
}
