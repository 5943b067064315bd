package facts

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/internal/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// resourceAction reads "[argoexec emissary <flags> --] argoexec resource <action> <flags>".
func resourceAction(argv []string) (action string, ok bool) {
	if isArgoexec(argv, "emissary") {
		argv = argv[slices.Index(argv, "--")+1:]
	}
	if !isArgoexec(argv, "resource") {
		return "", false
	}
	return argv[2], true
}

func isArgoexec(argv []string, subcommand string) bool {
	return len(argv) > 2 && path.Base(argv[0]) == "argoexec" && argv[1] == subcommand
}

func resourceStep(pod *corev1.Pod, action string) *ownerref.Step {
	template, err := argo.Parse[argo.Template]([]byte(resolvedTemplate(pod)))
	if err != nil {
		return &ownerref.Step{}
	}
	step := &ownerref.Step{Template: template.Name}
	if claim, ok := templateClaim(template); ok && action == "create" {
		step.Attempt = &ownerref.Attempt{Name: claim.Name, GenerateName: claim.GenerateName}
	}
	return step
}

// resolvedTemplate is the template that Argo hands its executor, with parameters filled in.
func resolvedTemplate(pod *corev1.Pod) string {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for _, env := range containers[i].Env {
				if env.Name == "ARGO_TEMPLATE" {
					return env.Value
				}
			}
		}
	}
	// Early Argo releases used an annotation.
	return pod.Annotations["workflows.argoproj.io/template"]
}
