package facts

import (
	"maps"
	"slices"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/pvc-tether/pvc-tether/internal/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// RecordedSteps rebuilds a run's volume steps from its status, for when their pods are gone.
func RecordedSteps(wf *argo.Workflow, run *argo.Run) []ownerref.Pod {
	templates := map[string][]*argo.Template{}
	for _, t := range wf.AllTemplates() {
		templates[t.Name] = append(templates[t.Name], t)
	}
	var steps []ownerref.Pod
	for _, id := range slices.Sorted(maps.Keys(run.Status.Nodes)) {
		node := run.Status.Nodes[id]
		if node.Type != wfv1.NodeTypePod || node.Phase != wfv1.NodeSucceeded || node.StartedAt.Time().IsZero() {
			continue
		}
		template, ok := soleTemplate(templates[node.Template()])
		if !ok {
			continue
		}
		annotations, labels := podMetadata(wf, template)
		pod := ownerref.Pod{Workflow: ownerref.Identity{Name: wf.Name, UID: wf.UID}, Policy: policy(annotations, labels), Finished: true}
		if template.Resource != nil {
			pod.Step = recordedResourceStep(wf, run, node, *template)
			pod.HasCacheKey = labels[CacheEnabledLabel] == "true"
		} else {
			pod.Step = driverStep(node.Inputs.Get("container"), node.Inputs.Get("task"))
		}
		if pod.Step = during(pod.Step, node.StartedAt.Time(), node.FinishedAt.Time(), false); pod.Step != nil {
			steps = append(steps, pod)
		}
	}
	return steps
}

// soleTemplate gives up when templates of one name disagree on what they do.
func soleTemplate(namesakes []*argo.Template) (*argo.Template, bool) {
	if len(namesakes) == 0 {
		return nil, false
	}
	first := namesakes[0].Resource
	return namesakes[0], !slices.ContainsFunc(namesakes, func(t *argo.Template) bool {
		return (t.Resource == nil) != (first == nil) || first != nil && *t.Resource != *first
	})
}

func recordedResourceStep(wf *argo.Workflow, run *argo.Run, node argo.Node, t argo.Template) *ownerref.Step {
	resource := *t.Resource
	resource.Manifest = expression.ReplaceAllStringFunc(resource.Manifest, func(expr string) string {
		if name, ok := strings.CutPrefix(variable(expr), "inputs.parameters."); ok && node.Inputs.Get(name) != "" {
			return node.Inputs.Get(name)
		}
		if name, ok := strings.CutPrefix(variable(expr), "workflow.parameters."); ok && run.Spec.Arguments.Get(name) != "" {
			return run.Spec.Arguments.Get(name)
		}
		return expr
	})
	t.Resource = &resource
	claim, ok := templateClaim(&t)
	if !ok || resource.Action != "create" {
		return nil
	}
	header := WorkflowHeader(wf)
	attempt := &ownerref.Attempt{Name: header.Resolve(claim.Name), GenerateName: header.Resolve(claim.GenerateName)}
	for _, output := range t.Outputs.Parameters {
		if name := node.Outputs.Get(output.Name); output.ValueFrom.JSONPath == "{.metadata.name}" && name != "" {
			attempt.Name = name
		}
	}
	return &ownerref.Step{Template: t.Name, Attempt: attempt}
}
