package facts

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// maxManifestBytes bounds the YAML that a tenant can make us parse. A claim's manifest is a few hundred bytes.
const maxManifestBytes = 16 << 10

// Plain words that stand in for Argo's {{…}} while a manifest is parsed, since YAML reads a brace as a map.
const (
	nameToken  = "pvctether0name0"
	uidToken   = "pvctether0uid0"
	otherToken = "pvctether0other0"
)

var (
	expression = regexp.MustCompile(`\{\{.*?\}\}`)
	// An expression alone on its line expands to whole lines, which no word can stand in for.
	expressionLine = regexp.MustCompile(`(?m)^[ \t]*` + otherToken + `[ \t\r]*$`)
	fromTokens     = strings.NewReplacer(
		nameToken, ownerref.WorkflowNamePlaceholder,
		uidToken, ownerref.WorkflowUIDPlaceholder,
		otherToken, ownerref.OtherPlaceholder)
)

// claimManifest leaves out fields such as the size, which often hold expressions of the wrong type.
// It is decoded directly, since going by way of JSON would expand every alias.
type claimManifest struct {
	Kind     string `yaml:"kind"`
	Metadata struct {
		Name            string            `yaml:"name"`
		GenerateName    string            `yaml:"generateName"`
		Annotations     map[string]string `yaml:"annotations"`
		Labels          map[string]string `yaml:"labels"`
		OwnerReferences []struct{}        `yaml:"ownerReferences"`
	} `yaml:"metadata"`
	Spec struct {
		VolumeName string    `yaml:"volumeName"`
		Selector   *struct{} `yaml:"selector"`
	} `yaml:"spec"`
}

// templateClaim reads the claim that a resource template may create.
func templateClaim(t *argo.Template) (ownerref.Claim, bool) {
	const kind = "PersistentVolumeClaim"
	r := t.Resource
	if r == nil || r.Action != "create" && r.Action != "apply" || len(r.Manifest) > maxManifestBytes || !strings.Contains(r.Manifest, kind) {
		return ownerref.Claim{}, false
	}
	text := expressionLine.ReplaceAllString(expression.ReplaceAllStringFunc(r.Manifest, toToken), "")
	var m claimManifest
	if yaml.Unmarshal([]byte(text), &m) != nil || m.Kind != kind {
		return ownerref.Claim{}, false
	}
	claim := ownerref.Claim{
		Identity:     ownerref.Identity{Name: fromTokens.Replace(m.Metadata.Name)},
		GenerateName: fromTokens.Replace(m.Metadata.GenerateName),
		Policy:       policy(m.Metadata.Annotations, m.Metadata.Labels),
		Static:       m.Spec.VolumeName != "" || m.Spec.Selector != nil,
	}
	if r.SetOwnerReference || len(m.Metadata.OwnerReferences) > 0 {
		// Who the owner will be does not matter, only that there is one.
		claim.Owners = []metav1.OwnerReference{{}}
	}
	return claim, true
}

func toToken(expr string) string {
	switch variable(expr) {
	case "workflow.name":
		return nameToken
	case "workflow.uid":
		return uidToken
	default:
		return otherToken
	}
}

// variable strips "{{ x }}" or "{{= x }}" down to x.
func variable(expr string) string { return strings.Trim(expr, "{}= \t") }
