// Package argo reads the few parts of an Argo Workflow that pvc-tether needs.
//
// Argo's own Workflow type will not do. Its CRD accepts fields of any shape, so
// one malformed Workflow would fail a whole list, and decoding every field of
// every Workflow costs far more than skipping them.
package argo

import (
	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workflow is a Workflow without its nodes.
type Workflow struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

// Spec is part of wfv1.WorkflowSpec.
type Spec struct {
	Templates          []Template           `json:"templates"`
	PodMetadata        wfv1.Metadata        `json:"podMetadata"`
	TTLStrategy        *wfv1.TTLStrategy    `json:"ttlStrategy"`
	ServiceAccountName string               `json:"serviceAccountName"`
	Executor           *wfv1.ExecutorConfig `json:"executor"`
}

// Status is part of wfv1.WorkflowStatus.
type Status struct {
	Phase      wfv1.WorkflowPhase `json:"phase"`
	FinishedAt Timestamp          `json:"finishedAt"`
	// StoredSpec and StoredTemplates are what Argo copied from WorkflowTemplates.
	StoredSpec      Spec                `json:"storedWorkflowTemplateSpec"`
	StoredTemplates map[string]Template `json:"storedTemplates"`
}

// Template is part of wfv1.Template.
type Template struct {
	Name               string               `json:"name"`
	Metadata           wfv1.Metadata        `json:"metadata"`
	Resource           *Resource            `json:"resource"`
	ServiceAccountName string               `json:"serviceAccountName"`
	Executor           *wfv1.ExecutorConfig `json:"executor"`
	Outputs            struct {
		Parameters []Output `json:"parameters"`
	} `json:"outputs"`
	Steps [][]call `json:"steps"`
	DAG   struct {
		Tasks []call `json:"tasks"`
	} `json:"dag"`
}

// Resource is part of wfv1.ResourceTemplate.
type Resource struct {
	Action            string `json:"action"`
	Manifest          string `json:"manifest"`
	SetOwnerReference bool   `json:"setOwnerReference"`
}

// Output says where a template's output parameter comes from.
type Output struct {
	Name      string `json:"name"`
	ValueFrom struct {
		JSONPath string `json:"jsonPath"`
	} `json:"valueFrom"`
}

type call struct {
	Inline *Template `json:"inline"`
}

// AllTemplates lists the Workflow's own, stored and inline templates.
func (w *Workflow) AllTemplates() []*Template {
	var all []*Template
	for _, templates := range [][]Template{w.Spec.Templates, w.Status.StoredSpec.Templates} {
		for i := range templates {
			all = templates[i].appendWithInline(all)
		}
	}
	for _, t := range w.Status.StoredTemplates {
		all = t.appendWithInline(all)
	}
	return all
}

func (t *Template) appendWithInline(all []*Template) []*Template {
	all = append(all, t)
	for _, group := range append([][]call{t.DAG.Tasks}, t.Steps...) {
		for _, c := range group {
			if c.Inline != nil {
				all = c.Inline.appendWithInline(all)
			}
		}
	}
	return all
}
