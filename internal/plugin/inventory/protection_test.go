package inventory

import (
	"strings"
	"testing"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func TestProtection(t *testing.T) {
	for mark, want := range map[string]string{
		"do-not-delete=":                                "protected",
		"example.com/DoNotDelete=true":                  "protected",
		"dont_delete=yes":                               "protected",
		"keep=true":                                     "protected",
		"janitor/ttl=forever":                           "protected",
		"kor/used=true":                                 "protected",
		"helm.sh/resource-policy=keep":                  "protected",
		"argocd.argoproj.io/sync-options=Delete=false":  "protected",
		"kustomize.toolkit.fluxcd.io/prune=disabled":    "protected",
		"note=Please don't delete this":                 "protected",
		"note=this must not be deleted":                 "protected",
		"cannot-delete=true":                            "protected",
		"do-not-touch=true":                             "protected",
		"auto-delete=0":                                 "protected",
		"lifecycle=persistent":                          "protected",
		"status=Retained":                               "protected",
		"locked=true":                                   "protected",
		"legal-hold=case-12":                            "protected",
		"ephemeral=false":                               "protected",
		"backup=required":                               "protected",
		"configmanagement.gke.io/managed=enabled":       "managed",
		"argocd.argoproj.io/tracking-id=app:/PVC:a/b":   "managed",
		"kustomize.toolkit.fluxcd.io/name=apps":         "managed",
		"keep=false":                                    "",
		"kor/used=false":                                "",
		"kind=PersistentVolumeClaim":                    "",
		"ephemeral=true":                                "",
		"split=holdout":                                 "",
		"janitor/ttl=7d":                                "",
		"team=beekeepers":                               "",
		"volume.kubernetes.io/selected-node=keep-warm":  "",
		"record.pvc-tether/run-name=Do not delete this": "",
	} {
		key, value, _ := strings.Cut(mark, "=")
		labelled, annotated := fixture.Claim("data"), fixture.Claim("data")
		labelled.Labels[key], annotated.Annotations[key] = value, value
		for _, got := range []string{ProtectionOf(labelled), ProtectionOf(annotated)} {
			if !strings.HasPrefix(got, want) || strings.Contains(got, mark) != (want != "") {
				t.Errorf("%s: got %q, want %q", mark, got, want)
			}
		}
	}
}
