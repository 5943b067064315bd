package harness

import (
	"fmt"
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

// Check compares a claim's reason and owners, in any order, with those wanted.
func Check(claim *corev1.PersistentVolumeClaim, reason string, owners ...*wfv1.Workflow) error {
	var got, want []types.UID
	for _, ref := range claim.OwnerReferences {
		got = append(got, ref.UID)
	}
	for _, wf := range owners {
		want = append(want, wf.UID)
	}
	slices.Sort(got)
	slices.Sort(want)
	if claim.Annotations[fixture.Reason] != reason || !slices.Equal(got, want) || claim.DeletionTimestamp != nil {
		return fmt.Errorf("claim %s/%s: want reason %q and owners %v; got %q and %v, deleted at %v",
			claim.Namespace, claim.Name, reason, want, claim.Annotations[fixture.Reason], got, claim.DeletionTimestamp)
	}
	return nil
}

// CheckHeld is Check for a claim that must have its Namespace as one more owner.
func CheckHeld(claim *corev1.PersistentVolumeClaim, reason string, owners ...*wfv1.Workflow) error {
	rest := claim.DeepCopy()
	rest.OwnerReferences = slices.DeleteFunc(rest.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.Kind == "Namespace" && ref.Name == claim.Namespace && ref.BlockOwnerDeletion == nil
	})
	if len(rest.OwnerReferences) != len(claim.OwnerReferences)-1 {
		return fmt.Errorf("claim %s/%s: want one hold, got the owners %v and the reason %q", claim.Namespace, claim.Name, claim.OwnerReferences, claim.Annotations[fixture.Reason])
	}
	return Check(rest, reason, owners...)
}

// Await waits until the named claim has a reason and exactly these owners.
func (tn *Tenant) Await(name, reason string, owners ...*wfv1.Workflow) *corev1.PersistentVolumeClaim {
	tn.T.Helper()
	return tn.await(name, func(claim *corev1.PersistentVolumeClaim) error { return Check(claim, reason, owners...) })
}

// AwaitHeld is Await for a claim that must have a hold as well.
func (tn *Tenant) AwaitHeld(name, reason string, owners ...*wfv1.Workflow) *corev1.PersistentVolumeClaim {
	tn.T.Helper()
	return tn.await(name, func(claim *corev1.PersistentVolumeClaim) error { return CheckHeld(claim, reason, owners...) })
}

func (tn *Tenant) await(name string, check func(*corev1.PersistentVolumeClaim) error) (claim *corev1.PersistentVolumeClaim) {
	tn.T.Helper()
	Eventually(tn.T, func() (err error) {
		if claim, err = tn.Cluster.Kube.CoreV1().PersistentVolumeClaims(tn.Name).Get(tn.T.Context(), name, metav1.GetOptions{}); err != nil {
			return err
		}
		return check(claim)
	})
	return claim
}

// AwaitGone waits until an object no longer exists.
func (tn *Tenant) AwaitGone(object client.Object) {
	tn.T.Helper()
	Eventually(tn.T, func() error {
		current, _ := object.DeepCopyObject().(client.Object)
		err := tn.Cluster.Client.Get(tn.T.Context(), client.ObjectKeyFromObject(object), current)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return fmt.Errorf("%T %s is still there (%w)", object, object.GetName(), err)
	})
}

// AwaitPhase waits for Argo to bring a Workflow to a phase.
func (tn *Tenant) AwaitPhase(wf *wfv1.Workflow, phase wfv1.WorkflowPhase) {
	tn.T.Helper()
	Eventually(tn.T, func() error {
		if err := tn.Cluster.Client.Get(tn.T.Context(), client.ObjectKeyFromObject(wf), wf); err != nil {
			return err
		}
		if wf.Status.Phase != phase && wf.Status.Fulfilled() {
			tn.T.Fatalf("Workflow %s ended %s, not %s: %s", wf.Name, wf.Status.Phase, phase, wf.Status.Message)
		}
		if wf.Status.Phase != phase {
			return fmt.Errorf("the phase of Workflow %s is %q, not %s", wf.Name, wf.Status.Phase, phase)
		}
		return nil
	})
}

// Collect deletes a Workflow and waits until the garbage collector has acted on
// that, so that a claim still standing afterwards is known to have been spared.
func (tn *Tenant) Collect(wf *wfv1.Workflow) {
	tn.T.Helper()
	sentinel := &corev1.ConfigMap{ObjectMeta: fixture.Meta("sentinel-")}
	sentinel.OwnerReferences = []metav1.OwnerReference{fixture.OwnerOf(wf)}
	Create(tn, sentinel)
	tn.Delete(wf)
	tn.AwaitGone(sentinel)
}

// SyncCollector waits until the garbage collector has seen the pods and claims made
// so far. Orphan and foreground deletion overlook dependents that it has not.
func (tn *Tenant) SyncCollector() {
	tn.T.Helper()
	for _, sentinel := range []client.Object{fixture.Claim("sentinel-"), fixture.Pod()} {
		sentinel.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: "absent"}})
		tn.AwaitGone(Create(tn, sentinel))
	}
}

// Claims lists the namespace's claims by name.
func (tn *Tenant) Claims() []corev1.PersistentVolumeClaim {
	tn.T.Helper()
	var list corev1.PersistentVolumeClaimList
	Must(tn.T, tn.Cluster.Client.List(tn.T.Context(), &list, client.InNamespace(tn.Name)))
	return list.Items
}

// WantTethering checks that admission gives a new claim its owner and its hold, and that the controller can release it.
func (tn *Tenant) WantTethering() {
	tn.T.Helper()
	wf, claim := tn.Run()
	Must(tn.T, CheckHeld(claim, "tethered", wf))
	tn.Annotate(claim, fixture.Policy, "keep")
	tn.Await(claim.Name, "kept")
}
