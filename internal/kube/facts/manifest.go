package facts

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

const claimKind = "PersistentVolumeClaim"

var (
	// While a manifest is parsed, a numbered word stands in for each of Argo's {{…}}, since YAML reads a brace as a map.
	token = regexp.MustCompile(`pvctether0\d+0x`)
	// An expression alone on its line expands to whole lines, which no word can stand in for.
	tokenLine = regexp.MustCompile(`(?m)^[ \t]*pvctether0\d+0x[ \t\r]*$`)
)

// mayCreateClaims is a cheap test, before a manifest is parsed.
func mayCreateClaims(t *argo.Template) bool {
	r := t.Resource
	return r != nil && (r.Action == "create" || r.Action == "apply") && strings.Contains(r.Manifest, claimKind)
}

// templateClaims reads the claims that a resource template may create. Their names still hold Argo's expressions.
func templateClaims(t *argo.Template) []ownerref.Claim {
	if !mayCreateClaims(t) || len(t.Resource.Manifest) > maxManifestBytes {
		return nil
	}
	expressions := map[string]string{}
	text := expression.ReplaceAllStringFunc(t.Resource.Manifest, func(expr string) string {
		word := "pvctether0" + strconv.Itoa(len(expressions)) + "0x"
		if expressions[word] = expr; len(expr) > maxName {
			expressions[word] = "{{}}"
		}
		return word
	})
	restore := func(name string) string {
		if len(name) > maxPatternBytes {
			return "{{}}"
		}
		return token.ReplaceAllStringFunc(name, func(word string) string { return expressions[word] })
	}

	var claims []ownerref.Claim
	// An ordinary manifest takes some tens of steps.
	steps := 256 + len(t.Resource.Manifest)/2
	for _, object := range manifestObjects(tokenLine.ReplaceAllString(text, ""), &steps) {
		if object.field("kind").text() != claimKind {
			continue
		}
		pvc := object.claim()
		pvc.Name, pvc.GenerateName = restore(pvc.Name), restore(pvc.GenerateName)
		if t.Resource.SetOwnerReference {
			pvc.OwnerReferences = append(pvc.OwnerReferences, metav1.OwnerReference{})
		}
		claims = append(claims, Claim(pvc))
	}
	if steps < 0 {
		return nil
	}
	return claims
}

// manifestObjects lists documents and the items of Lists. Like kubectl, it stops at the first that is not YAML.
func manifestObjects(text string, steps *int) []yamlValue {
	var objects []yamlValue
	for decoder := yaml.NewDecoder(strings.NewReader(text)); len(objects) < maxManifestObjects; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			break
		}
		object := yamlValue{document.Content[0], steps}
		if items := object.field("items"); items.present() {
			objects = append(objects, items.list()...)
		} else {
			objects = append(objects, object)
		}
	}
	return objects[:min(len(objects), maxManifestObjects)]
}

// claim leaves out fields such as the size, which often hold expressions of the wrong type.
func (v yamlValue) claim() *corev1.PersistentVolumeClaim {
	metadata, spec := v.field("metadata"), v.field("spec")
	pvc := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: metadata.field("name").text(), GenerateName: metadata.field("generateName").text(),
			Namespace: clip(metadata.field("namespace").text()),
			Labels:    metadata.field("labels").texts(), Annotations: metadata.field("annotations").texts(),
		},
		Spec: corev1.PersistentVolumeClaimSpec{VolumeName: spec.field("volumeName").text()},
	}
	if len(metadata.field("ownerReferences").list()) > 0 {
		// Who the owner will be does not matter, only that there is one.
		pvc.OwnerReferences = []metav1.OwnerReference{{}}
	}
	if spec.field("selector").present() {
		pvc.Spec.Selector = &metav1.LabelSelector{}
	}
	if class := spec.field("storageClassName"); class.present() {
		pvc.Spec.StorageClassName = new(class.text())
	}
	return pvc
}
