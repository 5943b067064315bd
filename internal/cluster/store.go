package cluster

import (
	"context"
	"sync/atomic"

	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// pageSize bounds how many whole objects are in memory at once: about 3 MB of typical pods.
const pageSize = 250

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

// source says how to read one kind of object and what to keep of it.
type source[O metav1.Object, F fact] struct {
	page    func(ctx context.Context, opts metav1.ListOptions, visit func(O)) (metav1.ListMeta, error)
	watch   func(context.Context, metav1.ListOptions) (watch.Interface, error)
	extract func(O) F
}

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

func (src source[O, F]) entry(obj O) *entry[F] {
	return &entry[F]{
		ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()},
		facts:      src.extract(obj),
	}
}

// list pages by itself: the informer would ask for resourceVersion 0, which makes the server ignore the limit.
func (src source[O, F]) list(ctx context.Context) (runtime.Object, error) {
	all := &metainternal.List{}
	for opts := (metav1.ListOptions{Limit: pageSize}); ; {
		meta, err := src.page(ctx, opts, func(obj O) { all.Items = append(all.Items, src.entry(obj)) })
		if err != nil {
			return nil, err
		}
		if opts.Continue = meta.Continue; opts.Continue == "" {
			all.ResourceVersion = meta.ResourceVersion
			return all, nil
		}
	}
}

// reduce passes on a watch's events as entries, and keeps connected up to date.
func (src source[O, F]) reduce(in watch.Interface, connected *atomic.Bool) watch.Interface {
	events := make(chan watch.Event)
	out := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer in.Stop()
		for {
			var event watch.Event
			var open bool
			select {
			case event, open = <-in.ResultChan():
			case <-out.StopChan():
				return
			}
			if !open {
				connected.Store(false)
				return
			}
			select {
			case events <- src.reduceEvent(event, connected):
			case <-out.StopChan():
				return
			}
		}
	}()
	return out
}

func (src source[O, F]) reduceEvent(event watch.Event, connected *atomic.Bool) watch.Event {
	obj, ok := event.Object.(O)
	if !ok {
		connected.Store(false)
		return event
	}
	e := src.entry(obj)
	if event.Type == watch.Bookmark {
		// An annotation marks the end of a streamed list.
		e.Annotations = obj.GetAnnotations()
		if e.Annotations[metav1.InitialEventsAnnotationKey] == "true" {
			connected.Store(true)
		}
	}
	return watch.Event{Type: event.Type, Object: e}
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
