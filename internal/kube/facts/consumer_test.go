package facts

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func TestWorkload_NamesWhatItMountsAndWhatItPassesOn(t *testing.T) {
	template := fixture.PodTemplate("mounted")
	template.Annotations = map[string]string{"internal.serving.kserve.io/storage-initializer-sourceuri": "pvc://model/v1"}
	template.Spec.InitContainers = []corev1.Container{{Command: []string{"/bin/copy", "--from=source"}}}
	template.Spec.Containers = []corev1.Container{{Name: "main", Args: []string{"argument"}, Env: []corev1.EnvVar{{Name: "claim", Value: "007"}}}}
	ofADeployment := metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Controller: new(true)}}}
	const all = "007 argument model mounted source"
	for name, row := range map[string]struct {
		workload metav1.Object
		want     ownerref.Words
	}{
		"a Deployment":              {&appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: template}}, all},
		"a ReplicaSet by itself":    {&appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Template: template}}, all},
		"a Deployment's ReplicaSet": {&appsv1.ReplicaSet{ObjectMeta: ofADeployment, Spec: appsv1.ReplicaSetSpec{Template: template}}, "model mounted"},
	} {
		if got := Consumer(row.workload); got.Claims != row.want || got.Excess != "" {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWorkloadHasTooManyWords_ItWantsEveryClaim(t *testing.T) {
	wordy := fixture.Deployment()
	wordy.Spec.Template.Spec.Containers[0].Args = []string{strings.Join(fixture.Numbered("w", maxValues), " ")}
	if got := Consumer(wordy); got.Claims != ownerref.OtherPlaceholder || got.Excess != tooManyWords {
		t.Errorf("got %.100q, past %q", got.Claims, got.Excess)
	}
}
