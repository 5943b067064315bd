package cache

import (
	"context"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

type fact interface {
	ownerref.Namespace | ownerref.Claim | ownerref.Pod | ownerref.Workflow
}

// entry is what a store keeps of an object. It never changes once made.
type entry[F fact] struct {
	metav1.ObjectMeta
	facts F
}

func (*entry[F]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (e *entry[F]) DeepCopyObject() runtime.Object { return new(*e) }

// store is an informer that reduces each object to its facts as it arrives. An
// informer's own transform runs only once a whole list is in memory.
type store[F fact] struct {
	informer toolscache.TypedSharedIndexInformer[*entry[F]]
	// connected is unset while a broken watch may be hiding changes.
	connected atomic.Bool
}

func newStore[O metav1.Object, F fact](name string, src source[O, F], indexers toolscache.TypedIndexers[*entry[F]]) *store[F] {
	s := &store[F]{}
	listWatch := &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			s.connected.Store(false)
			return src.list(ctx)
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			w, err := src.watch(ctx, opts)
			s.connected.Store(err == nil && opts.SendInitialEvents == nil)
			if err != nil {
				return nil, err
			}
			return src.reduce(w, &s.connected), nil
		},
	}
	s.informer = toolscache.NewTypedSharedIndexInformer[*entry[F]](toolscache.NewSharedIndexInformerWithOptions(listWatch, &entry[F]{},
		toolscache.SharedIndexInformerOptions{ObjectDescription: name, Indexers: toolscache.TypedIndexersToIndexers(indexers)}))
	return s
}

func (s *store[F]) get(namespace, name string) *entry[F] {
	item, _, _ := s.informer.GetIndexer().GetByKey(toolscache.NewObjectName(namespace, name).String())
	e, _ := item.(*entry[F])
	return e
}

// current is nil unless the store is following the cluster and holds that very object.
func (s *store[F]) current(namespace string, id ownerref.Identity) *F {
	if e := s.get(namespace, id.Name); e != nil && e.UID == id.UID && s.connected.Load() {
		return &e.facts
	}
	return nil
}

func (s *store[F]) indexed(index, key string) []F {
	// The only error is an unknown index, and the names are constants.
	entries, _ := s.informer.GetTypedIndexer().ByTypedIndex(index, key)
	found := make([]F, len(entries))
	for i, e := range entries {
		found[i] = e.facts
	}
	return found
}

// onChange calls changed for every entry now held, then for each later change, until ctx ends.
func (s *store[F]) onChange(ctx context.Context, changed func(*entry[F])) error {
	registration, err := s.informer.AddTypedEventHandler(toolscache.TypedResourceEventHandlerFuncs[*entry[F]]{
		AddFunc:    changed,
		UpdateFunc: func(_, e *entry[F]) { changed(e) },
		DeleteFunc: func(deleted toolscache.DeletedObject[*entry[F]]) {
			if deleted.OptionalObj != nil {
				changed(deleted.OptionalObj)
			}
		},
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = s.informer.RemoveEventHandler(registration) })
	return nil
}
