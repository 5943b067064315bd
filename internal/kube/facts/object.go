// Package facts boils Kubernetes, Argo and KFP objects down to what the rules
// in ownerref need. It knows their formats and decides nothing.
package facts

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Namespace reads a namespace's settings.
func Namespace(ns *corev1.Namespace) ownerref.Namespace {
	settings := ownerref.ReadSettings(ownerref.OnNamespace, ns.Labels, ns.Annotations)
	return ownerref.Namespace{
		Identity: ownerref.Identity{Name: ns.Name, UID: ns.UID}, Label: settings.Mode, OnFailure: settings.OnFailure, Policy: settings.Policy, Retention: settings.Retention,
	}
}

// Claim reads a claim.
func Claim(pvc *corev1.PersistentVolumeClaim) ownerref.Claim {
	settings := ownerref.ReadSettings(ownerref.OnClaim, pvc.Labels, pvc.Annotations)
	// An unreadable deadline stays zero, and then deletes nothing.
	deadline, dated := pvc.Annotations[ownerref.ExpiresAnnotation]
	expires, _ := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(deadline)))
	coOwners, excess := parseUIDs(pvc.Annotations[ownerref.CoOwnersAnnotation])
	size, bound := pvc.Status.Capacity[corev1.ResourceStorage]
	volume := pvc.Spec.VolumeName
	if !bound {
		size, volume = *pvc.Spec.Resources.Requests.Storage(), ""
	}
	return ownerref.Claim{
		Identity:        ownerref.Identity{Name: pvc.Name, UID: pvc.UID},
		Namespace:       pvc.Namespace,
		ResourceVersion: pvc.ResourceVersion,
		GenerateName:    pvc.GenerateName,
		Created:         pvc.CreationTimestamp.Time,
		Policy:          settings.Policy,
		Retention:       settings.Retention,
		Source:          cloneSource(pvc),
		Terms:           parseTerms(pvc.Annotations),
		Expires:         expires,
		Undated:         dated && expires.IsZero(),
		Owners:          pvc.OwnerReferences,
		Volume:          clip(volume),
		Bytes:           max(0, size.Value()),
		Static:          isStatic(pvc),
		Terminating:     pvc.DeletionTimestamp != nil,
		Reason:          ownerref.Reason(clip(pvc.Annotations[ownerref.ReasonAnnotation])),
		Creator:         parseIdentity(pvc.Annotations[ownerref.WorkflowAnnotation]),
		CoOwners:        coOwners,
		CoOwnerNames:    parseNames(pvc.Annotations[lifetime.CoOwnerNamesAnnotation]),
		Excess:          excess,
		Patched:         slices.ContainsFunc(pvc.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == install.Name }),
	}
}

// RecordedClaim reads a claim with its record.
func RecordedClaim(pvc *corev1.PersistentVolumeClaim) lifetime.Claim {
	run := RecordedKFPRun(pvc)
	return lifetime.Claim{
		RunID:     run.ID,
		RunName:   run.Name,
		Claim:     Claim(pvc),
		Record:    lifetime.ParseRecord(pvc.Annotations[lifetime.RecordAnnotation]),
		Signature: lifetime.ParseSignature(pvc.Annotations[lifetime.SignatureAnnotation]),
	}
}

// cloneSource names the claim that an unbound one is to be copied from.
func cloneSource(pvc *corev1.PersistentVolumeClaim) string {
	ref := pvc.Spec.DataSourceRef
	if source := pvc.Spec.DataSource; source != nil {
		ref = &corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name}
	}
	if ref == nil || ref.Kind != claimKind || ptr.Deref(ref.APIGroup, "") != "" || ptr.Deref(ref.Namespace, pvc.Namespace) != pvc.Namespace ||
		pvc.Status.Phase == corev1.ClaimBound || pvc.DeletionTimestamp != nil || !couldBeAName(ref.Name) {
		return ""
	}
	return ref.Name
}

// parseTerms takes an unreadable record for a length of time that does not parse, which holds the claim with no deadline.
func parseTerms(annotations map[string]string) *ownerref.Terms {
	const longest = 4096
	text, set := annotations[ownerref.HoldAnnotation]
	if !set {
		return nil
	}
	var terms ownerref.Terms
	if len(text) > longest || json.Unmarshal([]byte(text), &terms) != nil {
		return &ownerref.Terms{Step: ownerref.Retention{For: "unreadable"}}
	}
	return &terms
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

func parseIdentity(value string) ownerref.Identity {
	name, uid, _ := strings.Cut(value, "/")
	if name == "" || uid == "" {
		return ownerref.Identity{}
	}
	return ownerref.Identity{Name: clip(name), UID: types.UID(clip(uid))}
}

// parseUIDs reads no more than we would have written. To forget a former owner can only make it an owner again.
func parseUIDs(value string) (uids []types.UID, excess string) {
	const longest = MaxCoOwners * len("00000000-0000-0000-0000-000000000000,")
	if len(value) > longest || strings.Count(value, ",") >= MaxCoOwners {
		return nil, fmt.Sprintf("%d entries in %s", MaxCoOwners, ownerref.CoOwnersAnnotation)
	}
	for uid := range strings.SplitSeq(value, ",") {
		if uid != "" {
			uids = append(uids, types.UID(uid))
		}
	}
	return uids, ""
}

// parseNames reads no more than we would have written.
func parseNames(value string) []string {
	var names []string
	for name := range strings.SplitSeq(value, ",") {
		if name == "" || len(names) == MaxCoOwnerNames {
			break
		}
		names = append(names, clip(name))
	}
	return names
}
