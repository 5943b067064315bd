// Package scene serves a few objects through fake clients, for unit tests.
package scene

import (
	"context"
	"errors"
	"fmt"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/codec"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/test/fixture"
)

// Workflows stands in for the Workflow API in unit tests, with one namespace.
type Workflows []*wfv1.Workflow

// split divides objects between a fake clientset and Workflows.
func split(objects ...runtime.Object) (*fake.Clientset, Workflows) {
	var builtIn []runtime.Object
	var workflows Workflows
	for _, object := range objects {
		if wf, ok := object.(*wfv1.Workflow); ok {
			workflows = append(workflows, wf)
		} else {
			builtIn = append(builtIn, object)
		}
	}
	return fake.NewClientset(builtIn...), workflows
}

// Get implements argo.Workflows.
func (w Workflows) Get(_ context.Context, _, name string) (*argo.Workflow, error) {
	for _, wf := range w {
		if wf.Name == name {
			return argo.ParseWorkflow([]byte(wfv1.MustMarshallJSON(wf)))
		}
	}
	return nil, apierrors.NewNotFound(wfv1.Resource("workflows"), name)
}

// GetMetadata implements argo.Workflows.
func (w Workflows) GetMetadata(ctx context.Context, namespace, name string) (*argo.Workflow, error) {
	return w.Get(ctx, namespace, name)
}

// List implements argo.Workflows.
func (w Workflows) List(ctx context.Context, namespace string, visit func(*argo.Workflow)) (string, error) {
	for _, listed := range w {
		wf, err := w.Get(ctx, namespace, listed.Name)
		if err != nil {
			return "", err
		}
		visit(wf)
	}
	return "", nil
}

// Probe implements argo.Workflows.
func (Workflows) Probe(context.Context, string) error { return nil }

// Watch implements argo.Workflows.
func (Workflows) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return nil, errors.New("these Workflows cannot be watched")
}

// Scene is a namespace in enforce with one run, whose volume step has made one claim that admission did not see.
type Scene struct {
	Namespace *corev1.Namespace
	Workflow  *wfv1.Workflow
	Step      *corev1.Pod
	Claim     *corev1.PersistentVolumeClaim
	More      []runtime.Object
}

// New is in the namespace "team". The run is "run-x7k2p", and the claim "run-x7k2p-data".
func New() *Scene {
	s := &Scene{Namespace: &corev1.Namespace{ObjectMeta: fixture.Meta("team")}, Workflow: fixture.Workflow("run-"), Claim: fixture.Claim("run-x7k2p-data")}
	s.Namespace.UID, s.Namespace.Labels[fixture.Mode] = "team-uid", "enforce"
	s.Workflow.Namespace, s.Workflow.Name, s.Workflow.UID = "team", "run-x7k2p", "run-uid"
	s.Step = fixture.VolumePod(s.Workflow, s.Claim.Name)
	s.Step.Name, s.Claim.Namespace = "step", "team"
	return s
}

// Record gives the claim what admission would have, for a reason.
func (s *Scene) Record(reason string) {
	s.Claim.Annotations[fixture.Reason], s.Claim.Annotations[fixture.Creator] = reason, s.Workflow.Name+"/"+string(s.Workflow.UID)
	if reason == "tethered" {
		s.Claim.OwnerReferences = []metav1.OwnerReference{fixture.OwnerOf(s.Workflow)}
	}
}

// CountDown makes the claim one whose run is gone, and whose deadline has been announced.
func (s *Scene) CountDown(deadline time.Time) {
	s.Record("expiring")
	s.Workflow.Name, s.Workflow.UID, s.Step = "unrelated", "unrelated-uid", nil
	s.Claim.UID = "claim-uid"
	s.Claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: s.Namespace.Name, UID: s.Namespace.UID}}
	s.Claim.Annotations[fixture.KeepFor] = "1h"
	s.Claim.Annotations[fixture.Expires] = deadline.UTC().Format(time.RFC3339)
	s.Claim.Annotations[codec.HistoryAnnotation] = fmt.Sprintf(`{"claim":"claim-uid","runs":[{"name":"run-x7k2p","uid":"run-uid","deleted":true}],"since":%d,"seconds":3600,"announced":%d}`,
		time.Now().Unix(), deadline.Unix())
}

// Fake serves the scene.
func (s *Scene) Fake() (*fake.Clientset, Workflows) { return split(s.objects()...) }

// objects leaves out the step if that is nil.
func (s *Scene) objects() []runtime.Object {
	objects := append([]runtime.Object{s.Namespace, s.Workflow, s.Claim}, s.More...)
	if s.Step != nil {
		objects = append(objects, s.Step)
	}
	return objects
}

// Add puts one more object in the namespace, under a name.
func (s *Scene) Add(name string, object interface {
	runtime.Object
	metav1.Object
}) {
	object.SetNamespace(s.Namespace.Name)
	object.SetName(name)
	s.More = append(s.More, object)
}

// Reader is the server's live view of the scene.
func (s *Scene) Reader() live.Reader {
	kube, workflows := s.Fake()
	return live.Reader{
		Core: kube.CoreV1(), Workflows: workflows,
		Claims:    s.source("persistentvolumeclaims", is[*corev1.PersistentVolumeClaim]),
		Clones:    s.source("persistentvolumeclaims", is[*corev1.PersistentVolumeClaim]),
		Pods:      s.source("pods", is[*corev1.Pod]),
		Mounters:  s.source("pods", is[*corev1.Pod]),
		Consumers: []live.Source{s.source("consumers", is[runtime.Object])},
		Discover:  func() error { return nil },
	}
}

// Client is the plugin's view of the scene.
func (s *Scene) Client() client.Client {
	kube, workflows := s.Fake()
	reader := s.Reader()
	return client.Client{Kube: kube, Workflows: workflows, Pods: reader.Pods, Consumers: reader.Consumers}
}

func is[O runtime.Object](object runtime.Object) bool {
	_, ok := object.(O)
	return ok
}

func (s *Scene) source(resource string, wanted func(runtime.Object) bool) live.Source {
	return live.Source{Resource: corev1.Resource(resource), List: func(_ context.Context, _ string, visit func(metav1.Object)) (string, error) {
		for _, object := range s.objects() {
			if wanted(object) {
				visit(object.(metav1.Object))
			}
		}
		return "", nil
	}}
}
