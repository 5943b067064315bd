package argo

import (
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
)

// Run is the record that a Workflow keeps of its steps, which outlasts their pods.
// It is empty where Argo has compressed the nodes or moved them to a database.
type Run struct {
	Spec struct {
		Arguments Parameters `json:"arguments"`
	} `json:"spec"`
	Status struct {
		Nodes map[string]Node `json:"nodes"`
	} `json:"status"`
}

// Node is part of wfv1.NodeStatus.
type Node struct {
	Type         wfv1.NodeType     `json:"type"`
	Phase        wfv1.NodePhase    `json:"phase"`
	TemplateName string            `json:"templateName"`
	TemplateRef  *wfv1.TemplateRef `json:"templateRef"`
	StartedAt    Timestamp         `json:"startedAt"`
	FinishedAt   Timestamp         `json:"finishedAt"`
	Inputs       Parameters        `json:"inputs"`
	Outputs      Parameters        `json:"outputs"`
}

// Template is the name of the template that the node ran.
func (n Node) Template() string {
	if n.TemplateRef != nil {
		return n.TemplateRef.Template
	}
	return n.TemplateName
}

// Parameters are a node's inputs or outputs, or a Workflow's arguments.
type Parameters struct {
	Parameters []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"parameters"`
}

// Get returns a parameter's value, or "" if there is none.
func (p Parameters) Get(name string) string {
	for _, parameter := range p.Parameters {
		if parameter.Name == name {
			return parameter.Value
		}
	}
	return ""
}

// Timestamp stays a string so that a malformed one cannot fail a decode.
type Timestamp string

// Time is zero if the timestamp is absent or malformed.
func (t Timestamp) Time() time.Time {
	parsed, err := time.Parse(time.RFC3339, string(t))
	if err != nil {
		return time.Time{}
	}
	return parsed
}
