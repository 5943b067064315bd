package node

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// constant is an input of a KFP v2 task whose value is in the pipeline.
type constant[T string | map[string]string | []corev1.PersistentVolumeAccessMode] struct {
	RuntimeValue struct{ Constant T }
}

type createPVCTask struct {
	Inputs struct {
		Parameters struct {
			Name        constant[string]                              `json:"pvc_name"`
			Suffix      constant[string]                              `json:"pvc_name_suffix"`
			Size        constant[string]                              `json:"size"`
			Annotations constant[map[string]string]                   `json:"annotations"`
			AccessModes constant[[]corev1.PersistentVolumeAccessMode] `json:"access_modes"`
		}
	}
}

func argument(args []string, flag string) string {
	if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}

func isCreatePVC(args []string) bool {
	return strings.Contains(argument(args, "--container"), "argostub/createpvc")
}

// runCreatePVC makes the claim that KFP v2's driver would. The real one passes
// the name on through ML Metadata; here it fills the template's output parameters.
func (n *Node) runCreatePVC(ctx context.Context, pod *corev1.Pod, template *wfv1.Template) (wfv1.Outputs, error) {
	var outputs wfv1.Outputs
	var task createPVCTask
	if err := json.Unmarshal([]byte(argument(template.Container.Args, "--task")), &task); err != nil {
		return outputs, fmt.Errorf("read --task: %w", err)
	}
	in := task.Inputs.Parameters
	size, err := resource.ParseQuantity(in.Size.RuntimeValue.Constant)
	if err != nil {
		return outputs, fmt.Errorf("read the size: %w", err)
	}
	name := cmp.Or(in.Name.RuntimeValue.Constant, string(uuid.NewUUID())+in.Suffix.RuntimeValue.Constant)
	manifest, err := json.Marshal(corev1.PersistentVolumeClaim{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: in.Annotations.RuntimeValue.Constant},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: in.AccessModes.RuntimeValue.Constant,
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		},
	})
	if err != nil {
		return outputs, err
	}
	for _, parameter := range template.Outputs.Parameters {
		parameter.Value = wfv1.AnyStringPtr(name)
		outputs.Parameters = append(outputs.Parameters, parameter)
	}
	_, err = n.kubectlAs(ctx, pod, string(manifest), "create", "-f", "-")
	return outputs, err
}
