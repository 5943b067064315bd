// Package facts boils Kubernetes, Argo and KFP objects down to what the rules
// in ownerref need. It knows their formats and decides nothing.
package facts

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Namespace reads a namespace's settings.
func Namespace(ns *corev1.Namespace) ownerref.Namespace {
	return ownerref.Namespace{
		Label:     setting(ns.Labels, ownerref.ModeLabel),
		OnFailure: setting(ns.Annotations, ownerref.OnFailureAnnotation),
	}
}

// Claim reads a claim.
func Claim(pvc *corev1.PersistentVolumeClaim) ownerref.Claim {
	return ownerref.Claim{
		Identity:        ownerref.Identity{Name: pvc.Name, UID: pvc.UID},
		Namespace:       pvc.Namespace,
		ResourceVersion: pvc.ResourceVersion,
		GenerateName:    pvc.GenerateName,
		Created:         pvc.CreationTimestamp.Time,
		Policy:          policy(pvc.Annotations, pvc.Labels),
		Owners:          pvc.OwnerReferences,
		Static:          pvc.Spec.Selector != nil || pvc.Spec.VolumeName != "" && !boundByController(pvc),
		Terminating:     pvc.DeletionTimestamp != nil,
		Reason:          ownerref.Reason(pvc.Annotations[ownerref.ReasonAnnotation]),
		Creator:         parseIdentity(pvc.Annotations[ownerref.WorkflowAnnotation]),
		CoOwners:        parseUIDs(pvc.Annotations[ownerref.CoOwnersAnnotation]),
	}
}

// boundByController reports whether Kubernetes filled in spec.volumeName, as it
// does for every claim that it binds. On a claim that does not exist yet, the
// annotation was copied from another.
func boundByController(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.ResourceVersion != "" && metav1.HasAnnotation(pvc.ObjectMeta, "pv.kubernetes.io/bound-by-controller")
}

func setting(values map[string]string, key string) ownerref.Setting {
	value, set := values[key]
	return ownerref.Setting{Value: value, Set: set}
}

// policy honours "keep" as a label too, since that slip would otherwise cost someone their data.
func policy(annotations, labels map[string]string) ownerref.Setting {
	if label := setting(labels, ownerref.PolicyAnnotation); label.Is(ownerref.Keep) {
		return label
	}
	return setting(annotations, ownerref.PolicyAnnotation)
}

func parseIdentity(value string) ownerref.Identity {
	name, uid, _ := strings.Cut(value, "/")
	if name == "" || uid == "" {
		return ownerref.Identity{}
	}
	return ownerref.Identity{Name: name, UID: types.UID(uid)}
}

func parseUIDs(value string) []types.UID {
	var uids []types.UID
	for uid := range strings.SplitSeq(value, ",") {
		if uid != "" {
			uids = append(uids, types.UID(uid))
		}
	}
	return uids
}
