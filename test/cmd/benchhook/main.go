// Command benchhook serves the two webhooks that the benchmark compares pvc-tether with.
//
//	/floor/UID  returns a constant patch of the same shape as ours, for each Workflow's UID among the arguments
//	/live       reads the pod and its Workflow from the API server for every claim
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/go-logr/logr"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

	mux := http.NewServeMux()
	for _, uid := range flag.Args() {
		constant := own(&wfv1.Workflow{ObjectMeta: metav1.ObjectMeta{Name: "floor", UID: types.UID(uid)}})
		mux.Handle("/floor/"+uid, &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response { return constant })})
	}
	mux.Handle("/live", &admission.Webhook{Handler: live{reader}})
	server := &http.Server{Addr: *address, Handler: mux, ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServeTLS(*cert, *cert))
}

type live struct{ client.Reader }

func (l live) Handle(ctx context.Context, req admission.Request) admission.Response {
	var pod corev1.Pod
	var wf wfv1.Workflow
	err := l.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: req.UserInfo.Extra["authentication.kubernetes.io/pod-name"][0]}, &pod)
	if err == nil {
		err = l.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: metav1.GetControllerOf(&pod).Name}, &wf)
	}
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return own(&wf)
}

func own(wf *wfv1.Workflow) admission.Response {
	return admission.Patched("",
		jsonpatch.NewOperation("add", "/metadata/annotations", map[string]string{fixture.Reason: "tethered", fixture.Creator: wf.Name + "/" + string(wf.UID)}),
		jsonpatch.NewOperation("add", "/metadata/ownerReferences", []metav1.OwnerReference{fixture.OwnerOf(wf)}))
}
