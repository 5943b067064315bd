package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/internal/facts"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Mistakes names each setting of a namespace that has a bad value, a mistyped key or the wrong place.
func Mistakes(ns *corev1.Namespace) []string {
	mistakes := facts.Namespace(ns).Warnings()
	for _, key := range slices.Sorted(maps.Keys(ns.Labels)) {
		if key == ownerref.OnFailureAnnotation {
			mistakes = append(mistakes, key+" is set as a label, but only works as an annotation")
		} else if key != ownerref.ModeLabel && resemblesOurs(key) {
			mistakes = append(mistakes, fmt.Sprintf("the label %s does nothing; the key is %s", key, ownerref.ModeLabel))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(ns.Annotations)) {
		if key == ownerref.ModeLabel {
			mistakes = append(mistakes, key+" is set as an annotation, but only works as a label")
		} else if key != ownerref.OnFailureAnnotation && resemblesOurs(key) {
			mistakes = append(mistakes, fmt.Sprintf("the annotation %s does nothing; the only one for a namespace is %s", key, ownerref.OnFailureAnnotation))
		}
	}
	return mistakes
}

func resemblesOurs(key string) bool {
	key = strings.ToLower(key)
	return strings.HasPrefix(key, "tether") || strings.HasPrefix(key, "pv") && (strings.Contains(key, "tether") || strings.HasSuffix(key, "mode"))
}
