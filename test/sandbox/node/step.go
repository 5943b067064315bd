package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/sandbox/kfp"
)

const (
	workflowLabel    = "workflows.argoproj.io/workflow"
	nodeIDAnnotation = "workflows.argoproj.io/node-id"
	// CachedOutputsAnnotation holds the outputs of a step that KFP's v1 cache has answered.
	CachedOutputsAnnotation = "workflows.argoproj.io/outputs"
)

// runStep runs any pod but pvc-tether's.
func (n *Node) runStep(ctx context.Context, pod *corev1.Pod) error {
	if err := n.report(ctx, pod, running(pod, true)); err != nil {
		return err
	}
	isStep := pod.Labels[workflowLabel] != ""
	var outputs *wfv1.Outputs
	var failure error
	outcome := "run"
	if isStep {
		outputs, failure = n.execute(ctx, pod)
		outcome = "succeed"
	}
	failure = cmp.Or(failure, n.awaitOutcome(ctx, pod, outcome))
	if outputs != nil {
		if err := n.reportOutputs(ctx, pod, outputs); err != nil {
			return err
		}
	}
	return n.report(ctx, pod, ended(pod, failure))
}

func (n *Node) awaitOutcome(ctx context.Context, pod *corev1.Pod, fallback string) error {
	var outcome string
	err := until(ctx, func() bool {
		current, err := n.pods.Pods(pod.Namespace).Get(pod.Name)
		if err != nil {
			return false
		}
		outcome = cmp.Or(current.Annotations[OutcomeAnnotation], fallback)
		return outcome != "run"
	})
	if err == nil && outcome != "succeed" {
		return errors.New("told to fail by " + OutcomeAnnotation)
	}
	return err
}

// execute does whatever of a step's work reaches the API server. The outputs are nil if the step has reported its own.
func (n *Node) execute(ctx context.Context, pod *corev1.Pod) (*wfv1.Outputs, error) {
	outputs := &wfv1.Outputs{}
	if cached, ok := pod.Annotations[CachedOutputsAnnotation]; ok {
		return outputs, json.Unmarshal([]byte(cached), outputs)
	}
	template, err := templateOf(pod)
	if err == nil {
		err = n.awaitRecord(ctx, pod)
	}
	switch {
	case err != nil:
	case template.Resource != nil:
		return nil, n.runResourceStep(ctx, pod)
	case kfp.IsDriver(template.Container):
		*outputs, err = n.runDriver(ctx, pod, template)
	default:
		outputs.Parameters = template.Outputs.Parameters
	}
	return outputs, err
}

// awaitRecord waits until Argo has stored the step in its Workflow. A real container takes longer than that to start.
func (n *Node) awaitRecord(ctx context.Context, pod *corev1.Pod) error {
	return until(ctx, func() bool {
		var wf wfv1.Workflow
		err := n.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Labels[workflowLabel]}, &wf)
		return err == nil && (wf.Status.Nodes.Has(pod.Annotations[nodeIDAnnotation]) || wf.Status.CompressedNodes != "")
	})
}

func templateOf(pod *corev1.Pod) (*wfv1.Template, error) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, env := range c.Env {
			if env.Name == "ARGO_TEMPLATE" {
				var template wfv1.Template
				return &template, json.Unmarshal([]byte(env.Value), &template)
			}
		}
	}
	return nil, fmt.Errorf("pod %s has no ARGO_TEMPLATE", pod.Name)
}

// reportOutputs writes the WorkflowTaskResult that Argo expects from its executor.
func (n *Node) reportOutputs(ctx context.Context, pod *corev1.Pod, outputs *wfv1.Outputs) error {
	owner := *metav1.GetControllerOf(pod)
	owner.Controller, owner.BlockOwnerDeletion = nil, nil
	result := &wfv1.WorkflowTaskResult{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Annotations[nodeIDAnnotation], OwnerReferences: []metav1.OwnerReference{owner},
			Labels: map[string]string{workflowLabel: owner.Name, "workflows.argoproj.io/report-outputs-completed": "true"},
		},
		NodeResult: wfv1.NodeResult{Outputs: outputs},
	}
	return retry(ctx, func() error { return client.IgnoreAlreadyExists(n.Client.Create(ctx, result)) })
}
