package index

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Fact is what is kept of one object.
type Fact interface {
	ownerref.Namespace | lifetime.Claim | ownerref.Pod | ownerref.Workflow | ownerref.Consumer
}

// lookup says what the value of a key is.
type lookup uint8

const (
	// byClaim is the name of a claim that the object mounts, marks or copies.
	byClaim lookup = iota
	// byAsk is the name of a claim that a step is about to make.
	byAsk
	// byRun is the UID of a Workflow, or of the object's.
	byRun
	// byParent is the UID of the Workflow that owns a Workflow.
	byParent
	// byContinued is the name of a run that a Workflow is a retry of.
	byContinued
	// byStem is what a claim's name has before an ordinal.
	byStem
)

type key struct {
	lookup lookup
	value  string
}

// Table holds the facts of one kind of object. A fact never changes once it is stored.
// client-go's indexer would take several times the memory, with a set for every key.
type Table[F Fact] struct {
	// Read returns nil for an object that bears on no claim, and names any limit that the object is past.
	Read func(metav1.Object) (facts *F, excess string)
	// keys lists what to find a fact by, within its namespace.
	keys func(*F) []key
	// names gives the words of a fact that could be a claim's name. There may be thousands.
	names func(*F) ownerref.Words

	mu         sync.RWMutex
	namespaces map[string]*shelf[F]
}

type shelf[F Fact] struct {
	byName   map[string]*F
	byKey    postings[key, F]
	byBucket postings[bucket, F]
}

// postings finds facts by something that they have.
type postings[K key | bucket, F Fact] map[K][]*F

func (p postings[K, F]) add(facts *F, keys []K) {
	for _, k := range keys {
		p[k] = append(p[k], facts)
	}
}

func (p postings[K, F]) remove(facts *F, keys []K) {
	for _, k := range keys {
		p[k] = slices.DeleteFunc(p[k], func(f *F) bool { return f == facts })
		if len(p[k]) == 0 {
			delete(p, k)
		}
	}
}

// Add reads an object and stores its facts.
func (t *Table[F]) Add(object metav1.Object) {
	if facts, _ := t.Read(object); facts != nil {
		t.Put(object.GetNamespace(), object.GetName(), facts)
	}
}

// Put stores a fact, or removes it if that is nil, and returns the one before.
func (t *Table[F]) Put(namespace, name string, facts *F) (old *F) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.namespaces == nil {
		t.namespaces = map[string]*shelf[F]{}
	}
	s := t.namespaces[namespace]
	if s == nil {
		s = &shelf[F]{byName: map[string]*F{}, byKey: postings[key, F]{}, byBucket: postings[bucket, F]{}}
		t.namespaces[namespace] = s
	}
	old = s.byName[name]
	delete(s.byName, name)
	s.byKey.remove(old, t.keysOf(old))
	s.byBucket.remove(old, t.bucketsOf(old))
	if facts != nil {
		s.byName[name] = facts
		s.byKey.add(facts, t.keysOf(facts))
		s.byBucket.add(facts, t.bucketsOf(facts))
	}
	if len(s.byName) == 0 {
		delete(t.namespaces, namespace)
	}
	return old
}

func (t *Table[F]) keysOf(facts *F) []key {
	if facts == nil || t.keys == nil {
		return nil
	}
	return t.keys(facts)
}

// Get is nil if nothing is stored under the name.
func (t *Table[F]) Get(namespace, name string) *F {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if s := t.namespaces[namespace]; s != nil {
		return s.byName[name]
	}
	return nil
}

func (t *Table[F]) find(namespace string, by lookup, values ...string) []*F {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var found []*F
	if s := t.namespaces[namespace]; s != nil {
		for _, value := range values {
			found = append(found, s.byKey[key{by, value}]...)
		}
	}
	return found
}

// In returns a namespace's facts by name.
func (t *Table[F]) In(namespace string) map[string]*F {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if s := t.namespaces[namespace]; s != nil {
		return maps.Clone(s.byName)
	}
	return nil
}

// Namespaces lists those that have any facts.
func (t *Table[F]) Namespaces() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Keys(t.namespaces))
}

func keysFor(by lookup, values ...string) []key {
	keys := make([]key, len(values))
	for i, value := range values {
		keys[i] = key{by, value}
	}
	return keys
}

func copies[F Fact](facts []*F) []F {
	out := make([]F, len(facts))
	for i, f := range facts {
		out[i] = *f
	}
	return out
}
