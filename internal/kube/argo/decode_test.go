package argo

import (
	"strings"
	"testing"
)

func TestWorkflowIsMalformedOrDense_WhatMattersIsStillRead(t *testing.T) {
	for name, row := range map[string]struct {
		spec      string
		templates int
	}{
		"inline templates": {`{"templates":[{"steps":[[{"inline":{"dag":{"tasks":[{"inline":{}},{}]}}}]]}]}`, 3},
		"wrong shapes":     {`{"ttlStrategy":[],"templates":[7,{"resource":"x"}]}`, 2},
		"spec is a number": {`7`, 0},
		"too dense":        {`{"templates":[` + strings.Repeat("{},", 100_000) + `{}]}`, 0},
	} {
		wf, err := ParseWorkflow([]byte(`{"metadata":{"name":"run"},"spec":` + row.spec + `,"status":{"phase":"Failed","finishedAt":"never"}}`))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if wf.Name != "run" || wf.Status.Phase != "Failed" || !wf.Status.FinishedAt.Time().IsZero() || len(wf.AllTemplates()) != row.templates {
			t.Errorf("%s: got %+v with %d templates", name, wf.Status, len(wf.AllTemplates()))
		}
	}
}

func TestDocumentIsNoObject_ItIsAnError(t *testing.T) {
	for _, document := range []string{``, `[]`, `{"metadata":`} {
		if _, err := ParseWorkflow([]byte(document)); err == nil {
			t.Errorf("%q was accepted", document)
		}
	}
}
