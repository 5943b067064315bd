package mutate

import (
	"maps"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

const annotationsPath = "/metadata/annotations"

// pointerEscaper escapes a key as RFC 6901 asks.
var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// claimPatch names only what must change. A diff of the re-encoded claim would drop fields newer than our types.
func claimPatch(pvc *corev1.PersistentVolumeClaim, c ownerref.Creation, d ownerref.Decision, blocking bool) []jsonpatch.Operation {
	// References of ours that came with the claim were copied from another, or are from an earlier pass.
	owners := c.Claim.OtherOwners()
	if d.Reason == ownerref.Untouched && len(owners) == len(c.Claim.Owners) {
		return nil
	}
	wanted := map[string]string{}
	if d.Reason != ownerref.Untouched {
		wanted[ownerref.ReasonAnnotation] = string(d.Reason)
	}
	if d.Workflow.Known() {
		wanted[ownerref.WorkflowAnnotation] = d.Workflow.String()
	}
	if d.Workflow.Known() && c.Workflow != nil {
		maps.Copy(wanted, facts.KFPRun{ID: c.Workflow.RunID, Name: c.Workflow.RunName}.Annotations())
	}
	if d.Reason == ownerref.InvalidPolicy {
		wanted[lifetime.MistakeAnnotation] = lifetime.ClipMistake(strings.Join(d.Warnings, "; "))
	}
	if d.Reason == ownerref.Tethered {
		owners = append(owners, ownerref.Reference(d.Workflow, blocking))
	}
	if d.Terms != nil {
		owners = append(owners, ownerref.Hold(c.Namespace.Identity))
		wanted[ownerref.HoldAnnotation] = d.Terms.String()
		wanted[lifetime.RecordAnnotation] = lifetime.AtAdmission(c).String()
	}
	patch := annotationPatch(pvc.Annotations, wanted)
	if !equality.Semantic.DeepEqual(owners, c.Claim.Owners) {
		patch = append(patch, jsonpatch.NewOperation("add", "/metadata/ownerReferences", owners))
	}
	return patch
}

var ourAnnotations = []string{
	ownerref.ReasonAnnotation, ownerref.WorkflowAnnotation, ownerref.CoOwnersAnnotation, ownerref.HoldAnnotation, ownerref.ExpiresAnnotation,
	lifetime.RecordAnnotation, lifetime.CoOwnerNamesAnnotation, lifetime.SignatureAnnotation, lifetime.MistakeAnnotation,
	facts.RunIDAnnotation, facts.RunNameAnnotation,
}

// annotationPatch also removes annotations of ours that were forged, or copied from another claim.
func annotationPatch(current, wanted map[string]string) []jsonpatch.Operation {
	if len(current) == 0 {
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", annotationsPath, wanted)}
	}
	var patch []jsonpatch.Operation
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if current[key] != wanted[key] {
			patch = append(patch, setEntry(annotationsPath, key, wanted[key]))
		}
	}
	for _, key := range ourAnnotations {
		if _, present := current[key]; present && wanted[key] == "" {
			patch = append(patch, jsonpatch.NewOperation("remove", annotationsPath+"/"+pointerEscaper.Replace(key), nil))
		}
	}
	return patch
}

// setEntry adds or replaces one entry of the existing map at path.
func setEntry(path, key, value string) jsonpatch.Operation {
	return jsonpatch.NewOperation("add", path+"/"+pointerEscaper.Replace(key), value)
}

// fitsAnnotationLimit reports whether the API server would still accept the claim with our annotations on it.
func fitsAnnotationLimit(pvc *corev1.PersistentVolumeClaim) bool {
	// From k8s.io/apimachinery/pkg/api/validation; ours take a name of 253 bytes three times, and the terms of a hold.
	const limit, ours = 256 << 10, 2048
	size := ours
	for key, value := range pvc.Annotations {
		size += len(key) + len(value)
	}
	return size <= limit
}
