// Package live reads facts from the API server, with no cache in between.
package live

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	batchv1client "k8s.io/client-go/kubernetes/typed/batch/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Reader asks the API server every time.
type Reader struct {
	Core      corev1client.CoreV1Interface
	Batch     batchv1client.JobsGetter
	Workflows argo.Workflows
	// These are streamed, as a page of them can take hundreds of megabytes.
	Claims, Pods Source
	// Clones lists at least the claims that have a data source, and Mounters at least the pods that mount a claim.
	Clones, Mounters Source
	Consumers        []Source
	// Discover looks again at which kinds of consumer are installed. The sources go by its last answer.
	Discover func() error
	catalog  *catalog
}

// NewReader makes no request. kube must have been made from config.
func NewReader(config *rest.Config, kube kubernetes.Interface) (Reader, error) {
	workflows, err := argo.NewClient(config)
	if err != nil {
		return Reader{}, err
	}
	// Unlike kube's, this one gives up after a time.
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return Reader{}, err
	}
	core := kube.CoreV1().RESTClient()
	installed := &catalog{config: config, discovery: discoverer}
	return Reader{
		Core: kube.CoreV1(), Batch: kube.BatchV1(), Workflows: workflows,
		Claims:    BuiltIn[corev1.PersistentVolumeClaim](core, corev1.Resource("persistentvolumeclaims")),
		Clones:    containing[corev1.PersistentVolumeClaim](core, corev1.Resource("persistentvolumeclaims"), `"dataSource`),
		Mounters:  containing[corev1.Pod](core, corev1.Resource("pods"), `"persistentVolumeClaim"`),
		Pods:      BuiltIn[corev1.Pod](core, corev1.Resource("pods")),
		Consumers: consumerSources(kube, installed),
		Discover:  installed.refresh,
		catalog:   installed,
	}, nil
}

// Namespace reads a namespace's settings.
func (l Reader) Namespace(ctx context.Context, name string) (ownerref.Namespace, error) {
	ns, err := l.Core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ownerref.Namespace{}, fmt.Errorf("read namespace %q: %w", name, err)
	}
	return facts.Namespace(ns), nil
}

// Claim is nil if no claim has the identity.
func (l Reader) Claim(ctx context.Context, namespace string, id ownerref.Identity) (*lifetime.Claim, error) {
	return byUID(ctx, "claim", id, l.Core.PersistentVolumeClaims(namespace).Get, facts.RecordedClaim)
}

// Retained reports whether a volume will outlive its claim. One that has gone did not, and an empty name is no volume.
func (l Reader) Retained(ctx context.Context, volume string) (bool, error) {
	if len(validation.IsDNS1123Subdomain(volume)) > 0 {
		return false, nil
	}
	switch pv, err := l.Core.PersistentVolumes().Get(ctx, volume, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("read volume %q: %w", volume, err)
	default:
		return pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete, nil
	}
}

// Pod is nil if no pod has the identity.
func (l Reader) Pod(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Pod, error) {
	return byUID(ctx, "pod", id, l.Core.Pods(namespace).Get, facts.Pod)
}

// StepsAskingFor lists the unfinished resource steps whose manifests name a claim.
func (l Reader) StepsAskingFor(ctx context.Context, namespace, claim string) ([]ownerref.Pod, error) {
	var steps []ownerref.Pod
	unfinished := metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	_, err := stream.List(ctx, l.Core.RESTClient(), "pods", namespace, unfinished, stream.Into(func(object *corev1.Pod) {
		if pod := facts.Pod(object); slices.Contains(index.AskedFor(pod), claim) {
			steps = append(steps, pod)
		}
	}))
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	return steps, nil
}

// Workflow is nil if no Workflow has the identity.
func (l Reader) Workflow(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Workflow, error) {
	get := func(ctx context.Context, name string, _ metav1.GetOptions) (*argo.Workflow, error) {
		return l.Workflows.Get(ctx, namespace, name)
	}
	return byUID(ctx, "Workflow", id, get, facts.Workflow)
}

// WorkflowLives reports whether a Workflow exists and is not being deleted. It costs far less than reading it.
func (l Reader) WorkflowLives(ctx context.Context, namespace string, id ownerref.Identity) (bool, error) {
	get := func(ctx context.Context, name string, _ metav1.GetOptions) (*argo.Workflow, error) {
		return l.Workflows.GetMetadata(ctx, namespace, name)
	}
	wf, err := byUID(ctx, "Workflow", id, get, facts.Workflow)
	if errors.Is(err, argo.ErrNotInstalled) {
		return false, nil
	}
	return wf != nil && !wf.Terminating, err
}

// byUID treats a namesake with another UID as absent.
func byUID[O metav1.Object, F lifetime.Claim | ownerref.Pod | ownerref.Workflow | ownerref.Consumer](
	ctx context.Context, kind string, id ownerref.Identity,
	get func(context.Context, string, metav1.GetOptions) (O, error), extract func(O) F,
) (*F, error) {
	// A tenant can write any text as an owner's name. One that is no name would fail every request.
	if len(validation.IsDNS1123Subdomain(id.Name)) > 0 {
		return nil, nil
	}
	obj, err := get(ctx, id.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && obj.GetUID() != id.UID:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read %s %q: %w", kind, id.Name, err)
	default:
		return new(extract(obj)), nil
	}
}
