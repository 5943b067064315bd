// Package facts boils Kubernetes, Argo and KFP objects down to what the rules
// in ownerref need. It knows their formats and decides nothing.
package facts

import (
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/internal/kube/codec"
	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Namespace reads a namespace's settings.
func Namespace(ns *corev1.Namespace) ownerref.Namespace {
	settings := ownerref.ReadSettings(ownerref.OnNamespace, ns.Labels, ns.Annotations)
	return ownerref.Namespace{
		Identity: ownerref.Identity{Name: ns.Name, UID: ns.UID}, Label: settings.Mode, OnFailure: settings.OnFailure,
		CountFrom: settings.CountFrom, Policy: settings.Policy, Retention: settings.Retention,
	}
}

// ProtectionFinalizer keeps a deleted claim for as long as a scheduled pod names it, even one that has finished.
const ProtectionFinalizer = "kubernetes.io/pvc-protection"

// Claim reads a claim.
func Claim(pvc *corev1.PersistentVolumeClaim) ownerref.Claim { return RecordedClaim(pvc).Claim }

// RecordedClaim reads a claim with all that is stored on it.
func RecordedClaim(pvc *corev1.PersistentVolumeClaim) lifetime.Claim {
	settings := ownerref.ReadSettings(ownerref.OnClaim, pvc.Labels, pvc.Annotations)
	size, bound := pvc.Status.Capacity[corev1.ResourceStorage]
	volume := pvc.Spec.VolumeName
	if !bound {
		size, volume = *pvc.Spec.Resources.Requests.Storage(), ""
	}
	return codec.Decode(ownerref.Claim{
		Identity:        ownerref.Identity{Name: pvc.Name, UID: pvc.UID},
		Namespace:       pvc.Namespace,
		ResourceVersion: pvc.ResourceVersion,
		GenerateName:    pvc.GenerateName,
		Created:         pvc.CreationTimestamp.Time,
		Policy:          settings.Policy,
		Retention:       settings.Retention,
		KeepMark:        ownerref.KeepMark(pvc.Labels, pvc.Annotations),
		Source:          cloneSource(pvc),
		Prefilled:       IsPrefilled(pvc),
		Owners:          pvc.OwnerReferences,
		Volume:          clip(volume),
		Bytes:           max(0, size.Value()),
		Static:          isStatic(pvc),
		Terminating:     pvc.DeletionTimestamp != nil,
		Protected:       slices.Contains(pvc.Finalizers, ProtectionFinalizer),
		Patched:         slices.ContainsFunc(pvc.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == install.Name }),
	}, pvc.Annotations)
}

// cloneSource names the claim that an unbound one is to be copied from.
func cloneSource(pvc *corev1.PersistentVolumeClaim) string {
	if pvc.Status.Phase == corev1.ClaimBound || pvc.DeletionTimestamp != nil {
		return ""
	}
	return sourceClaim(&pvc.Spec, pvc.Namespace)
}

// IsPrefilled reports whether a claim starts with data from elsewhere, as a clone or a restored snapshot does.
func IsPrefilled(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.Spec.DataSource != nil || pvc.Spec.DataSourceRef != nil
}

// sourceClaim is empty unless the data source is a claim of the same namespace.
func sourceClaim(spec *corev1.PersistentVolumeClaimSpec, namespace string) string {
	ref := spec.DataSourceRef
	if source := spec.DataSource; source != nil {
		ref = &corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name}
	}
	isAClaim := ref != nil && ref.Kind == claimKind && ptr.Deref(ref.APIGroup, "") == ""
	if !isAClaim || ptr.Deref(ref.Namespace, namespace) != namespace || !couldBeAName([]byte(ref.Name)) {
		return ""
	}
	return ref.Name
}

// isStatic reports whether a claim asks for a volume that exists already. An empty class rules out provisioning one.
func isStatic(pvc *corev1.PersistentVolumeClaim) bool {
	class := pvc.Spec.StorageClassName
	if legacy, set := pvc.Annotations[corev1.BetaStorageClassAnnotation]; set {
		class = &legacy
	}
	return pvc.Spec.Selector != nil || class != nil && *class == "" || pvc.Spec.VolumeName != "" && !boundByController(pvc)
}

// boundByController reports whether Kubernetes filled in spec.volumeName, as it
// does for every claim that it binds. On a claim that does not exist yet, the
// annotation was copied from another.
func boundByController(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.ResourceVersion != "" && metav1.HasAnnotation(pvc.ObjectMeta, "pv.kubernetes.io/bound-by-controller")
}

func stepSettings(metadata wfv1.Metadata) ownerref.Settings {
	return ownerref.ReadSettings(ownerref.OnStep, metadata.Labels, metadata.Annotations)
}
