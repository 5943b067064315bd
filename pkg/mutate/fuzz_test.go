package mutate

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	kjson "sigs.k8s.io/json"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

// check posts to every route: no panic, no denial, no undue cost, and every patch applies.
func check(t *testing.T, s server, body []byte) {
	t.Helper()
	for _, path := range []string{claimsPath, blockingClaimsPath, workflowsPath} {
		var recorder *httptest.ResponseRecorder
		fixture.Bounded(t, len(body), func() { recorder = s.post(path, bytes.NewReader(body)) })
		if panics := s.logs.FilterField(zap.String("cause", causePanic)).All(); len(panics) > 0 {
			t.Fatalf("panic: %v", panics[0].ContextMap())
		}
		s.logs.TakeAll()
		var sent admissionv1.AdmissionReview
		// Kubernetes matches keys case-sensitively, and encoding/json does not.
		err := kjson.UnmarshalCaseSensitivePreserveInts(body, &sent)
		if err == nil && sent.Request != nil && (sent.Request.UID != "" || sent.Request.Operation != "") {
			answer(t, recorder, sent.Request.Object.Raw)
		} else if recorder.Code == http.StatusOK {
			t.Fatalf("an unreadable review was answered with %s", recorder.Body)
		}
	}
}

// asTheAPIServerSendsIt drops repeated keys, on which JSON decoders and patchers may disagree.
func asTheAPIServerSendsIt(data []byte) []byte {
	var document any
	if json.Unmarshal(data, &document) != nil {
		return data
	}
	return []byte(wfv1.MustMarshallJSON(document))
}

func cachedWorkflow() string {
	template := fixture.VolumeTemplate("{{workflow.name}}-data")
	template.Metadata.Labels = map[string]string{fixture.CacheEnabled: "true"}
	return wfv1.MustMarshallJSON(fixture.Workflow("run-", template))
}

func FuzzReview(f *testing.F) {
	f.Add([]byte(review("PersistentVolumeClaim", wfv1.MustMarshallJSON(fixture.Claim("data-")))))
	f.Add([]byte(review("Workflow", cachedWorkflow())))
	f.Add([]byte(`{"request":{"operation":"CREATE","dryRun":true,"kind":{"kind":"PersistentVolumeClaim"},"object":{"metadata":{"annotations":{"pvc-tether/canary":""}}}}}`))
	f.Add([]byte(`{"request":{}}`))
	f.Add([]byte(`{"request":{"opeRation":"CREATE"}}`))
	f.Add([]byte(`null`))
	s := newServer(reader{}, reader{})
	f.Fuzz(func(t *testing.T, body []byte) { check(t, s, asTheAPIServerSendsIt(body)) })
}

func FuzzObject(f *testing.F) {
	f.Add([]byte(cachedWorkflow()))
	f.Add([]byte(fixture.Terse(fixture.Workflow("run-", fixture.RepeatedKeys()))))
	f.Add([]byte(`{"metadata":{"generateName":"d-","annotations":null,"ownerReferences":[]}}`))
	f.Add([]byte(`{"metadata":{"name":"run-uid","annotations":{"pvc-tether/workflow":null,"pvc-tether/co-owners":null,"pvc-tether/policy":"~/"}}}`))
	f.Add([]byte(`{"Metadata":{"generateName":"d-"},"metadata":null}`))
	s := newServer(reader{}, reader{})
	f.Fuzz(func(t *testing.T, object []byte) {
		if !json.Valid(object) {
			return
		}
		for _, kind := range []string{"PersistentVolumeClaim", "Workflow"} {
			check(t, s, []byte(review(kind, string(asTheAPIServerSendsIt(object)))))
		}
	})
}
