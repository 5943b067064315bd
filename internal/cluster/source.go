package cluster

import (
	"context"
	"sync/atomic"

	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// pageSize bounds how many whole objects are in memory at once: about 3 MB of typical pods.
const pageSize = 250

// source says how to read one kind of object and what to keep of it.
type source[O metav1.Object, F fact] struct {
	page    func(ctx context.Context, opts metav1.ListOptions, visit func(O)) (metav1.ListMeta, error)
	watch   func(context.Context, metav1.ListOptions) (watch.Interface, error)
	extract func(O) F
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
