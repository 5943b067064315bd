// Package claimpatch changes the owners of claims that exist.
//
// Each patch carries the resourceVersion that its decision was based on, so it
// fails with a conflict and does not overwrite an edit that came in between.
package claimpatch

import (
	"cmp"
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
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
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
	// reasonBefore is for Signed to record.
	reasonBefore string
}

// For takes one step of a claim's lifetime.
func For(claim ownerref.Claim, namespace ownerref.Identity, step lifetime.Step) Patch {
	p := Patch{claim: claim, owners: slices.Clone(claim.Owners), annotations: map[string]*string{}}
	if step.Release != "" {
		p.owners = claim.OtherOwners()
		p.setReason(step.Release)
		p.dropRecords()
		p.annotations[lifetime.SignatureAnnotation] = nil
		if step.Invalid != "" {
			p.annotations[lifetime.MistakeAnnotation] = new(lifetime.ClipMistake(step.Invalid))
		}
		return p
	}
	if len(step.Add) > 0 {
		p.addOwners(step.Add)
	}
	hasRuns := len(step.Add) > 0 || len(claim.Tethers()) > 0
	if hasRuns && claim.Reason == ownerref.Expiring {
		p.endCountdown()
	}
	if step.Terms != nil {
		p.annotations[ownerref.HoldAnnotation] = new(step.Terms.String())
		if !claim.Held() {
			p.owners = append(p.owners, ownerref.Hold(namespace))
		}
	}
	if step.Record != nil {
		p.annotations[lifetime.RecordAnnotation] = new(step.Record.String())
	}
	if !step.Expires.IsZero() {
		p.setReason(ownerref.Expiring)
		p.annotations[ownerref.ExpiresAnnotation] = new(step.Expires.UTC().Format(time.RFC3339))
	}
	return p
}

func (p *Patch) dropRecords() {
	p.annotations[ownerref.HoldAnnotation] = nil
	p.annotations[lifetime.RecordAnnotation] = nil
}

// setReason also drops the deadline of a countdown.
func (p *Patch) setReason(reason ownerref.Reason) {
	p.annotations[ownerref.ReasonAnnotation] = new(string(reason))
	p.annotations[ownerref.ExpiresAnnotation] = nil
}

// addOwners makes references that do not block, which would take the right to update workflows/finalizers in every namespace.
func (p *Patch) addOwners(workflows []ownerref.Identity) {
	var uids []string
	for _, uid := range p.claim.CoOwners {
		uids = append(uids, string(uid))
	}
	names := slices.Clone(p.claim.CoOwnerNames)
	for _, wf := range workflows {
		p.owners = append(p.owners, ownerref.Reference(wf, false))
		uids = append(uids, string(wf.UID))
		names = append(names, wf.Name)
	}
	p.annotations[ownerref.CoOwnersAnnotation] = joinLast(facts.MaxCoOwners, uids)
	p.annotations[lifetime.CoOwnerNamesAnnotation] = joinLast(facts.MaxCoOwnerNames, names)
}

func joinLast(most int, entries []string) *string {
	return new(strings.Join(entries[max(0, len(entries)-most):], ","))
}

// endCountdown leaves a date that was put off, so that it stands through the next countdown.
func (p *Patch) endCountdown() {
	p.setReason(ownerref.Tethered)
	if p.claim.Postponed() {
		delete(p.annotations, ownerref.ExpiresAnnotation)
	}
}

// Keep sets the keep policy and releases the claim.
func Keep(claim ownerref.Claim) Patch {
	claim.Policy = ownerref.Setting{Value: ownerref.Keep, Set: true}
	p := For(claim, ownerref.Identity{}, lifetime.Step{Change: ownerref.Change{Release: ownerref.Kept}})
	p.annotations[ownerref.PolicyAnnotation] = new(ownerref.Keep)
	return p
}

// KeepFor sets keep-for on a claim and holds it.
func KeepFor(claim lifetime.Claim, namespace ownerref.Identity, value string, now time.Time) Patch {
	p := For(claim.Claim, namespace, lifetime.KeepFor(claim, value, now))
	p.annotations[ownerref.KeepForAnnotation] = &value
	// A label with a longer value would win.
	p.labels = map[string]*string{ownerref.KeepForAnnotation: nil}
	if claim.Signature != nil {
		p.reasonBefore = claim.Signature.ReasonBefore
	}
	return p
}

// Expire holds an unowned claim and sets its deadline. It must be Signed, for CancelExpiry to undo it.
func Expire(claim ownerref.Claim, namespace ownerref.Identity, step lifetime.Step) Patch {
	p := For(claim, namespace, step)
	p.reasonBefore = cmp.Or(string(claim.Reason), lifetime.NoReason)
	return p
}

// CancelExpiry undoes Expire. An older plugin recorded no earlier reason, so such a claim is left as released, which no sweep takes.
func CancelExpiry(claim lifetime.Claim) Patch {
	before := ownerref.Expiring
	if claim.Signature != nil && claim.Signature.ReasonBefore != "" {
		before = ownerref.Reason(claim.Signature.ReasonBefore)
	}
	p := For(claim.Claim, ownerref.Identity{}, lifetime.Step{Change: ownerref.Change{Release: before}})
	if before == lifetime.NoReason {
		p.annotations[ownerref.ReasonAnnotation] = nil
	}
	return p
}

// Signed also records who asked for the patch.
func (p Patch) Signed(signature lifetime.Signature) Patch {
	signature.ReasonBefore = p.reasonBefore
	p.annotations[lifetime.SignatureAnnotation] = new(signature.String())
	return p
}

// Adopt tethers an unowned claim to its creator and to the other runs that use it.
func Adopt(f lifetime.Facts, adoption ownerref.Adoption) Patch {
	creator := adoption.Owners[0]
	claim := f.Claim
	claim.Owners = []metav1.OwnerReference{ownerref.Reference(creator, false)}
	step := lifetime.Step{Change: ownerref.Change{Add: adoption.Owners[1:], Terms: adoption.Terms}, Record: lifetime.Adopted(f, adoption).Record}
	p := For(claim, f.Namespace.Identity, step)
	p.setReason(ownerref.Tethered)
	p.annotations[ownerref.WorkflowAnnotation] = new(creator.String())
	p.annotations[lifetime.SignatureAnnotation] = nil
	if run := f.Workflows[creator.UID]; run != nil {
		for key, value := range (facts.KFPRun{ID: run.RunID, Name: run.RunName}).Annotations() {
			p.annotations[key] = &value
		}
	}
	if adoption.Terms == nil {
		p.dropRecords()
	}
	return p
}

// Apply sends the patch, and returns the claim as it is left.
func (p Patch) Apply(ctx context.Context, client corev1client.PersistentVolumeClaimsGetter) (lifetime.Claim, error) {
	type metadata struct {
		ResourceVersion string                  `json:"resourceVersion"`
		Labels          map[string]*string      `json:"labels,omitempty"`
		Annotations     map[string]*string      `json:"annotations"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	}
	body, err := json.Marshal(map[string]metadata{"metadata": {p.claim.ResourceVersion, p.labels, p.annotations, p.owners}})
	if err != nil {
		return lifetime.Claim{}, fmt.Errorf("encode the patch: %w", err)
	}
	opts := metav1.PatchOptions{FieldManager: install.Name}
	if p.DryRun {
		opts.DryRun = []string{metav1.DryRunAll}
	}
	patched, err := client.PersistentVolumeClaims(p.claim.Namespace).Patch(ctx, p.claim.Name, types.MergePatchType, body, opts)
	if err != nil {
		return lifetime.Claim{}, err
	}
	return facts.RecordedClaim(patched), nil
}
