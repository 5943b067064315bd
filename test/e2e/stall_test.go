package e2e

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

const unreadableKind = "pvc_tether_unreadable_kind"

// wantStall has a claim fall due, and checks that it stays, and that the log, the metric and doctor name the kind and the cause.
func wantStall(tn *harness.Tenant, resource, logged, doctorSays string) (cause string, stalled *corev1.PersistentVolumeClaim) {
	tn.T.Helper()
	wf, claim := tn.Run()
	tn.Delete(wf)
	harness.Eventually(tn.T, func() error {
		if !containsAll(harness.Logs(tn.T, tn.Cluster), `"level":"error"`, "cannot read a kind, so no claim is deleted until it can", `"resource":"`+resource+`"`, logged) {
			return fmt.Errorf("the log does not name %s and %q", resource, logged)
		}
		return nil
	})
	sample := regexp.MustCompile(unreadableKind + `\{cause="(\w+)",resource="` + regexp.QuoteMeta(resource) + `"\} 1`)
	harness.Eventually(tn.T, func() error {
		found := sample.FindStringSubmatch(scrapeAll(tn))
		if found == nil {
			return fmt.Errorf("no replica reports %s", sample)
		}
		cause = found[1]
		return nil
	})
	wantContains(tn.T, unwrapped(mustFail(tn, "", "doctor")), "failure rights", resource, doctorSays)
	wantSpared(tn, claim.Name, wf)
	return cause, claim
}

func scrapeAll(tn *harness.Tenant) string {
	tn.T.Helper()
	var all []byte
	for _, replica := range tn.Cluster.Node.Replicas() {
		metrics, err := sandbox.Scrape(tn.T.Context(), replica)
		harness.Must(tn.T, err)
		all = append(all, metrics...)
	}
	return string(all)
}

// wantRecovery checks that the claim which waited goes, and that the alert would end.
func wantRecovery(tn *harness.Tenant, stalled *corev1.PersistentVolumeClaim) {
	tn.T.Helper()
	tn.AwaitGone(stalled)
	harness.Eventually(tn.T, func() error {
		if strings.Contains(scrapeAll(tn), unreadableKind+"{") {
			return errors.New("a replica still reports a stall")
		}
		return nil
	})
}

func TestServerLacksARight_TheStallHasAName(t *testing.T) {
	tn := ownCluster(t)
	c := tn.Cluster
	harness.AwaitMetric(t, c, "pvc_tether_caches_fresh", 2)
	rules := harness.Kubectl(t, c, "get", "clusterrole", "pvc-tether", "-o", "jsonpath={.rules}")
	setRules := func(rules string, mayList bool) {
		harness.Kubectl(t, c, "patch", "clusterrole", "pvc-tether", "--type=merge", "-p", `{"rules":`+rules+`}`)
		access := authorizationv1.ResourceAttributes{Verb: "list", Group: "apps", Resource: "statefulsets"}
		harness.Must(t, c.AwaitAccess(t.Context(), fixture.User("pvc-tether-system", "pvc-tether"), access, mayList))
	}

	setRules(strings.Replace(rules, `"statefulsets",`, "", 1), false)
	cause, stalled := wantStall(tn, "statefulsets.apps", "forbidden", "lacks the right to list, watch statefulsets.apps")
	wantSame(t, []string{cause}, "Forbidden")
	setRules(rules, true)
	wantRecovery(tn, stalled)
}

func TestConversionWebhookIsDown_TheStallHasAName(t *testing.T) {
	tn := ownCluster(t)
	harness.AwaitMetric(t, tn.Cluster, "pvc_tether_caches_fresh", 2)
	down := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "down", http.StatusServiceUnavailable)
	}))
	t.Cleanup(down.Close)

	// The object is stored in an older version than the one that is read, so each list needs the webhook.
	kind := fixture.CustomKindNamed("InferenceService")
	crd := kind.CRD()
	crd.APIVersion, crd.Kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
	older := crd.Spec.Versions[0]
	older.Name, crd.Spec.Versions[0].Storage = "v1alpha1", false
	crd.Spec.Versions = append(crd.Spec.Versions, older)
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: &down.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: down.Certificate().Raw})},
	}}
	tn.CreateFrom(wfv1.MustMarshallJSON(crd))
	tn.Kubectl("wait", "crd/"+crd.Name, "--for=condition=Established", "--timeout=2m")
	kind.Version = older.Name
	tn.CreateFrom(kind.Queued("unrelated"))

	_, stalled := wantStall(tn, kind.Resource(), "conversion webhook", "conversion webhook for")
	tn.Kubectl("patch", "crd", crd.Name, "--type=merge", "-p", `{"spec":{"conversion":{"strategy":"None","webhook":null}}}`)
	wantRecovery(tn, stalled)
}
