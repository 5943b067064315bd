// Package claimpatch changes the owners of claims that exist.
//
// Each patch carries the resourceVersion that its decision was based on, so it
// fails with a conflict and does not overwrite an edit that came in between.
package claimpatch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Patch is a JSON merge patch for one claim.
type Patch struct {
	claim       ownerref.Claim
	owners      []metav1.OwnerReference
	annotations map[string]string
}

// Release removes our references and records why.
func Release(claim ownerref.Claim, reason ownerref.Reason) Patch {
	return Patch{
		claim:       claim,
		owners:      slices.DeleteFunc(slices.Clone(claim.Owners), claim.IsOurs),
		annotations: map[string]string{ownerref.ReasonAnnotation: string(reason)},
	}
}

// Keep sets the keep policy and releases the claim.
func Keep(claim ownerref.Claim) Patch {
	claim.Policy = ownerref.Setting{Value: ownerref.Keep, Set: true}
	p := Release(claim, ownerref.Kept)
	p.annotations[ownerref.PolicyAnnotation] = ownerref.Keep
	return p
}

// AddOwners adds Workflows to a tethered claim. Their references do not block,
// which would take the right to update workflows/finalizers in every namespace.
func AddOwners(claim ownerref.Claim, workflows []ownerref.Identity) Patch {
	p := Patch{claim: claim, owners: slices.Clone(claim.Owners), annotations: map[string]string{}}
	var uids []string
	for _, uid := range claim.CoOwners {
		uids = append(uids, string(uid))
	}
	for _, wf := range workflows {
		p.owners = append(p.owners, ownerref.Reference(wf, false))
		uids = append(uids, string(wf.UID))
	}
	if len(uids) > 0 {
		p.annotations[ownerref.CoOwnersAnnotation] = strings.Join(uids[max(0, len(uids)-facts.MaxCoOwners):], ",")
	}
	return p
}

// Adopt tethers an unowned claim to its creator, owners[0], and to the other runs that use it.
func Adopt(claim ownerref.Claim, owners []ownerref.Identity) Patch {
	claim.Owners = []metav1.OwnerReference{ownerref.Reference(owners[0], false)}
	p := AddOwners(claim, owners[1:])
	p.annotations[ownerref.ReasonAnnotation] = string(ownerref.Tethered)
	p.annotations[ownerref.WorkflowAnnotation] = owners[0].String()
	return p
}

// Owners are the references that the claim is left with.
func (p Patch) Owners() []metav1.OwnerReference { return p.owners }

// Apply sends the patch.
func (p Patch) Apply(ctx context.Context, client corev1client.PersistentVolumeClaimsGetter) error {
	type metadata struct {
		ResourceVersion string                  `json:"resourceVersion"`
		Annotations     map[string]string       `json:"annotations"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	}
	body, err := json.Marshal(map[string]metadata{"metadata": {p.claim.ResourceVersion, p.annotations, p.owners}})
	if err != nil {
		return fmt.Errorf("encode the patch: %w", err)
	}
	_, err = client.PersistentVolumeClaims(p.claim.Namespace).Patch(ctx, p.claim.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: install.Name})
	return err
}
