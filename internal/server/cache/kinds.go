package cache

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

type objectList interface {
	runtime.Object
	metav1.ListInterface
}

type typedClient[L objectList] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func typedSource[O metav1.Object, L objectList, F fact](client typedClient[L], extract func(O) F) source[O, F] {
	page := func(ctx context.Context, opts metav1.ListOptions, visit func(O)) (metav1.ListMeta, error) {
		list, err := client.List(ctx, opts)
		if err != nil {
			return metav1.ListMeta{}, err
		}
		return metav1.ListMeta{ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue()},
			meta.EachListItem(list, func(item runtime.Object) error {
				visit(item.(O))
				return nil
			})
	}
	return source[O, F]{page: page, watch: client.Watch, extract: extract}
}

func namespaceSource(l live.Reader) source[*corev1.Namespace, ownerref.Namespace] {
	return typedSource(l.Core.Namespaces(), facts.Namespace)
}

func claimSource(l live.Reader) source[*corev1.PersistentVolumeClaim, ownerref.Claim] {
	return typedSource(l.Core.PersistentVolumeClaims(metav1.NamespaceAll), facts.Claim)
}

func podSource(l live.Reader) source[*corev1.Pod, ownerref.Pod] {
	return typedSource(l.Core.Pods(metav1.NamespaceAll), facts.Pod)
}

func workflowSource(l live.Reader) source[*argo.Workflow, ownerref.Workflow] {
	page := func(ctx context.Context, opts metav1.ListOptions, visit func(*argo.Workflow)) (metav1.ListMeta, error) {
		return l.Workflows.List(ctx, metav1.NamespaceAll, opts, visit)
	}
	return source[*argo.Workflow, ownerref.Workflow]{page: page, watch: l.Workflows.Watch, extract: facts.Workflow}
}
