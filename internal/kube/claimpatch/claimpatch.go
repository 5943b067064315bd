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
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Patch is a JSON merge patch for one claim.
type Patch struct {
	// DryRun has the API server check the patch and store nothing.
	DryRun bool

	claim  ownerref.Claim
	owners []metav1.OwnerReference
	// A nil value removes its key.
	labels, annotations map[string]*string
}

// For makes a change that ownerref.Review asks for.
func For(claim ownerref.Claim, namespace ownerref.Identity, change ownerref.Change) Patch {
	p := Patch{claim: claim, owners: slices.Clone(claim.Owners), annotations: map[string]*string{}}
	if change.Release != "" {
		p.owners = claim.OtherOwners()
		p.setReason(change.Release)
		p.annotations[ownerref.HoldAnnotation] = nil
		return p
	}
	if len(change.Add) > 0 {
		p.addOwners(change.Add)
	}
	if change.Terms != nil {
		if p.annotations[ownerref.HoldAnnotation] = new(change.Terms.String()); !claim.Held() {
			p.owners = append(p.owners, ownerref.Hold(namespace))
		}
	}
	if !change.Expires.IsZero() {
		p.setReason(ownerref.Expiring)
		p.annotations[ownerref.ExpiresAnnotation] = new(change.Expires.UTC().Format(time.RFC3339))
	}
	return p
}

// setReason also drops the deadline of a countdown.
func (p *Patch) setReason(reason ownerref.Reason) {
	p.annotations[ownerref.ReasonAnnotation], p.annotations[ownerref.ExpiresAnnotation] = new(string(reason)), nil
}

// addOwners makes references that do not block, which would take the right to update workflows/finalizers in every namespace.
func (p *Patch) addOwners(workflows []ownerref.Identity) {
	var uids []string
	for _, uid := range p.claim.CoOwners {
		uids = append(uids, string(uid))
	}
	for _, wf := range workflows {
		p.owners = append(p.owners, ownerref.Reference(wf, false))
		uids = append(uids, string(wf.UID))
	}
	p.annotations[ownerref.CoOwnersAnnotation] = new(strings.Join(uids[max(0, len(uids)-facts.MaxCoOwners):], ","))
	if p.claim.Reason == ownerref.Expiring {
		if p.setReason(ownerref.Tethered); p.claim.Postponed() {
			delete(p.annotations, ownerref.ExpiresAnnotation)
		}
	}
}

// Keep sets the keep policy and releases the claim.
func Keep(claim ownerref.Claim) Patch {
	claim.Policy = ownerref.Setting{Value: ownerref.Keep, Set: true}
	p := For(claim, ownerref.Identity{}, ownerref.Change{Release: ownerref.Kept})
	p.annotations[ownerref.PolicyAnnotation] = new(ownerref.Keep)
	return p
}

// KeepFor sets keep-for on a claim and makes a change that holds it.
func KeepFor(claim ownerref.Claim, namespace ownerref.Identity, value string, change ownerref.Change) Patch {
	p := For(claim, namespace, change)
	p.annotations[ownerref.KeepForAnnotation] = &value
	// A label with a longer value would win.
	p.labels = map[string]*string{ownerref.KeepForAnnotation: nil}
	return p
}

// Adopt tethers an unowned claim to its creator and to the other runs that use it.
func Adopt(claim ownerref.Claim, namespace ownerref.Identity, adoption ownerref.Adoption) Patch {
	creator := adoption.Owners[0]
	claim.Owners = []metav1.OwnerReference{ownerref.Reference(creator, false)}
	p := For(claim, namespace, ownerref.Change{Add: adoption.Owners[1:], Terms: adoption.Terms})
	p.setReason(ownerref.Tethered)
	if p.annotations[ownerref.WorkflowAnnotation] = new(creator.String()); adoption.Terms == nil {
		p.annotations[ownerref.HoldAnnotation] = nil
	}
	return p
}

// Owners are the references that the claim is left with.
func (p Patch) Owners() []metav1.OwnerReference { return p.owners }

// Apply sends the patch.
func (p Patch) Apply(ctx context.Context, client corev1client.PersistentVolumeClaimsGetter) error {
	type metadata struct {
		ResourceVersion string                  `json:"resourceVersion"`
		Labels          map[string]*string      `json:"labels,omitempty"`
		Annotations     map[string]*string      `json:"annotations"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	}
	body, err := json.Marshal(map[string]metadata{"metadata": {p.claim.ResourceVersion, p.labels, p.annotations, p.owners}})
	if err != nil {
		return fmt.Errorf("encode the patch: %w", err)
	}
	opts := metav1.PatchOptions{FieldManager: install.Name}
	if p.DryRun {
		opts.DryRun = []string{metav1.DryRunAll}
	}
	_, err = client.PersistentVolumeClaims(p.claim.Namespace).Patch(ctx, p.claim.Name, types.MergePatchType, body, opts)
	return err
}
