package node

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

// runResourceStep does as "argoexec resource" does: it runs kubectl with the pod's token.
func (n *Node) runResourceStep(ctx context.Context, pod *corev1.Pod, template *wfv1.Template) (wfv1.Outputs, error) {
	var outputs wfv1.Outputs
	object, err := n.kubectlAs(ctx, pod, template.Resource.Manifest, template.Resource.Action, "-f", "-", "-o", "name")
	if err != nil {
		return outputs, err
	}
	for _, parameter := range template.Outputs.Parameters {
		if parameter.ValueFrom == nil || parameter.ValueFrom.JSONPath == "" {
			continue
		}
		value, err := n.kubectlAs(ctx, pod, "", "get", object, "-o", "jsonpath="+parameter.ValueFrom.JSONPath)
		if err != nil {
			return outputs, err
		}
		parameter.Value = wfv1.AnyStringPtr(value)
		outputs.Parameters = append(outputs.Parameters, parameter)
	}
	return outputs, nil
}

func (n *Node) kubectlAs(ctx context.Context, pod *corev1.Pod, stdin string, args ...string) (string, error) {
	token, err := n.Token(ctx, pod)
	if err != nil {
		return "", err
	}
	kubeconfig := filepath.Join(n.Dir, string(pod.UID)+".kubeconfig")
	if err := WriteKubeconfig(kubeconfig, n.API, token, pod.Namespace); err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(kubeconfig) }()

	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, n.Kubectl, args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{"HOME=" + n.Dir, "KUBECONFIG=" + kubeconfig}, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if stderr.Len() > 0 {
		n.Log.Info("step output", "namespace", pod.Namespace, "pod", pod.Name, "stderr", stderr.String())
	}
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", args[0], err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
