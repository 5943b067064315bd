package cache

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

// each visits every object, a page at a time, and returns the list's resourceVersion.
func (src source[O, F]) each(ctx context.Context, opts metav1.ListOptions, visit func(O)) (string, error) {
	for opts.Limit = pageSize; ; {
		meta, err := src.page(ctx, opts, visit)
		if opts.Continue = meta.Continue; err != nil || opts.Continue == "" {
			return meta.ResourceVersion, err
		}
	}
}

// list ignores the informer's options, which ask for resourceVersion 0 and so make the server ignore the page size.
func (src source[O, F]) list(ctx context.Context) (runtime.Object, error) {
	all := &metainternal.List{}
	var err error
	all.ResourceVersion, err = src.each(ctx, metav1.ListOptions{}, func(obj O) { all.Items = append(all.Items, src.entry(obj)) })
	return all, err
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
