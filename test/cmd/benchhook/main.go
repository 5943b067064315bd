// Command benchhook serves the two webhooks that the benchmark compares pvc-tether with.
//
//	/floor  returns a constant patch, which names the Workflow "floor" of the claim's namespace
//	/live   reads the pod and its Workflow from the API server for every claim
//
// Both patches have the shape of ours. The Namespaces and the floor's Workflows must exist before it starts.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/go-logr/logr"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func main() {
	address, cert := flag.String("address", "", "where to listen"), flag.String("cert", "", "a file with the certificate and its key")
	flag.Parse()
	ctrllog.SetLogger(logr.Discard())
	if err := wfv1.AddToScheme(scheme.Scheme); err != nil {
		log.Fatal(err)
	}
	api := config.GetConfigOrDie()
	api.QPS = -1
	reader, err := client.New(api, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	hooks, err := prepare(context.Background(), reader)
	if err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.Handle("/floor", &admission.Webhook{Handler: admission.HandlerFunc(hooks.floor)})
	mux.Handle("/live", &admission.Webhook{Handler: admission.HandlerFunc(hooks.live)})
	server := &http.Server{Addr: *address, Handler: mux, ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServeTLS(*cert, *cert))
}

type rivals struct {
	client.Reader
	// holds and constants are by namespace.
	holds     map[string]metav1.OwnerReference
	constants map[string]admission.Response
}

func prepare(ctx context.Context, reader client.Reader) (rivals, error) {
	r := rivals{Reader: reader, holds: map[string]metav1.OwnerReference{}, constants: map[string]admission.Response{}}
	var namespaces corev1.NamespaceList
	if err := r.List(ctx, &namespaces); err != nil {
		return r, err
	}
	for _, namespace := range namespaces.Items {
		r.holds[namespace.Name] = metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID}
	}
	var workflows wfv1.WorkflowList
	if err := r.List(ctx, &workflows, client.MatchingFields{"metadata.name": "floor"}); err != nil {
		return r, err
	}
	for _, wf := range workflows.Items {
		r.constants[wf.Namespace] = r.tether(&wf)
	}
	return r, nil
}

func (r rivals) floor(_ context.Context, req admission.Request) admission.Response {
	return r.constants[req.Namespace]
}

func (r rivals) live(ctx context.Context, req admission.Request) admission.Response {
	var pod corev1.Pod
	var wf wfv1.Workflow
	err := r.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: req.UserInfo.Extra["authentication.kubernetes.io/pod-name"][0]}, &pod)
	if err == nil {
		err = r.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: metav1.GetControllerOf(&pod).Name}, &wf)
	}
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return r.tether(&wf)
}

func (r rivals) tether(wf *wfv1.Workflow) admission.Response {
	owner := fixture.OwnerOf(wf)
	owner.BlockOwnerDeletion = new(true)
	annotations := map[string]string{
		fixture.Reason:              "tethered",
		fixture.Creator:             wf.Name + "/" + string(wf.UID),
		"record.pvc-tether/history": fmt.Sprintf(`{"runs":[{"name":%q,"uid":%q}]}`, wf.Name, wf.UID),
	}
	return admission.Patched("",
		jsonpatch.NewOperation("add", "/metadata/annotations", annotations),
		jsonpatch.NewOperation("add", "/metadata/ownerReferences", []metav1.OwnerReference{owner, r.holds[wf.Namespace]}))
}
