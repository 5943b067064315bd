package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/argo"
	"github.com/pvc-tether/pvc-tether/internal/facts"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func (l Live) namespaceSource() source[*corev1.Namespace, ownerref.Namespace] {
	client := l.Core.Namespaces()
	return source[*corev1.Namespace, ownerref.Namespace]{
		watch: client.Watch, extract: facts.Namespace,
		page: func(ctx context.Context, opts metav1.ListOptions) ([]*corev1.Namespace, metav1.ListMeta, error) {
			list, err := client.List(ctx, opts)
			if err != nil {
				return nil, metav1.ListMeta{}, err
			}
			return pointers(list.Items), list.ListMeta, nil
		},
	}
}

func (l Live) claimSource() source[*corev1.PersistentVolumeClaim, ownerref.Claim] {
	client := l.Core.PersistentVolumeClaims(metav1.NamespaceAll)
	return source[*corev1.PersistentVolumeClaim, ownerref.Claim]{
		watch: client.Watch, extract: facts.Claim,
		page: func(ctx context.Context, opts metav1.ListOptions) ([]*corev1.PersistentVolumeClaim, metav1.ListMeta, error) {
			list, err := client.List(ctx, opts)
			if err != nil {
				return nil, metav1.ListMeta{}, err
			}
			return pointers(list.Items), list.ListMeta, nil
		},
	}
}

func (l Live) podSource() source[*corev1.Pod, ownerref.Pod] {
	client := l.Core.Pods(metav1.NamespaceAll)
	return source[*corev1.Pod, ownerref.Pod]{
		watch: client.Watch, extract: facts.Pod,
		page: func(ctx context.Context, opts metav1.ListOptions) ([]*corev1.Pod, metav1.ListMeta, error) {
			list, err := client.List(ctx, opts)
			if err != nil {
				return nil, metav1.ListMeta{}, err
			}
			return pointers(list.Items), list.ListMeta, nil
		},
	}
}

func (l Live) workflowSource() source[*argo.Workflow, ownerref.Workflow] {
	return source[*argo.Workflow, ownerref.Workflow]{
		watch: l.Workflows.Watch, extract: facts.Workflow,
		page: func(ctx context.Context, opts metav1.ListOptions) ([]*argo.Workflow, metav1.ListMeta, error) {
			page, err := l.Workflows.List(ctx, metav1.NamespaceAll, opts)
			if err != nil {
				return nil, metav1.ListMeta{}, err
			}
			workflows := make([]*argo.Workflow, len(page.Items))
			for i, item := range page.Items {
				if workflows[i], err = argo.Unmarshal[argo.Workflow](item); err != nil {
					return nil, metav1.ListMeta{}, err
				}
			}
			return workflows, page.ListMeta, nil
		},
	}
}

func pointers[T corev1.Namespace | corev1.PersistentVolumeClaim | corev1.Pod](items []T) []*T {
	out := make([]*T, len(items))
	for i := range items {
		out[i] = &items[i]
	}
	return out
}
