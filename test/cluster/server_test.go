package cluster

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
)

func TestRollingRestart_NoClaimIsMissed(t *testing.T) {
	tn := newTenant(t)
	wf := harness.Create(tn, fixture.Workflow("run-"))
	// A real step makes one claim. This one never starts, and the test makes many with its token.
	step := fixture.VolumePod(wf, "data-")
	step.Spec.NodeName = ""
	step.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "pvc-tether.test/never"}}
	harness.Create(tn, step)
	asStep := &node.Node{Options: node.Options{Kube: cluster.Kube, API: cluster.Config}}
	claims, err := asStep.ClaimsAs(t.Context(), step, rest.NoWarnings{})
	harness.Must(t, err)

	harness.Kubectl(t, cluster.Cluster, "rollout", "restart", "-n", install.Namespace, "deployment/"+install.Name)
	rolledOut := make(chan error, 1)
	go func() { rolledOut <- awaitRollout(t.Context()) }()
	pace := time.NewTicker(500 * time.Millisecond)
	defer pace.Stop()
	for made := 0; ; made++ {
		select {
		case err := <-rolledOut:
			harness.Must(t, err)
			if made == 0 {
				t.Fatal("no claim was made during the restart")
			}
			t.Logf("all %d claims were tethered", made)
			return
		case <-pace.C:
			claim := fixture.Claim("data-")
			claim.Spec.StorageClassName = &cluster.Name
			claim, err := claims.Create(t.Context(), claim, metav1.CreateOptions{})
			harness.Must(t, err)
			harness.Must(t, harness.CheckHeld(claim, "tethered", wf))
		}
	}
}

func TestDoctor_FindsNoFailure(t *testing.T) {
	newTenant(t)
	report, err := cluster.Kubectl(t.Context(), "tether", "doctor")
	t.Log(report)
	harness.Must(t, err)
}
