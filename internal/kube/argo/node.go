package argo

import (
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
)

// Nodes is the record that a Workflow keeps of its steps, which outlasts their pods.
// It is not readable where Argo has compressed it or moved it to a database, or where it is too dense.
func (w *Workflow) Nodes() (nodes map[string]Node, readable bool) {
	if len(w.Status.RawNodes) == 0 {
		return nil, w.Status.CompressedNodes == "" && w.Status.OffloadVersion == ""
	}
	if w.nodes == nil {
		decoded, err := Parse[map[string]Node](w.Status.RawNodes)
		if err != nil {
			return nil, false
		}
		w.nodes = *decoded
	}
	return w.nodes, true
}

// Node is part of wfv1.NodeStatus.
type Node struct {
	Type         wfv1.NodeType     `json:"type"`
	Phase        wfv1.NodePhase    `json:"phase"`
	Message      string            `json:"message"`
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
