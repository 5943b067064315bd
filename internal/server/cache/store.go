package cache

import (
	"maps"
	"slices"
	"sync"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

type fact interface {
	ownerref.Namespace | ownerref.Claim | ownerref.Pod | ownerref.Workflow | ownerref.Consumer
}

// index says what the value of an indexKey is.
type index uint8

const (
	// byClaim is the name of a claim that the object mounts or names.
	byClaim index = iota
	// byAsk is the name of a claim that a step is about to make.
	byAsk
	// byRun is the UID of a Workflow, or of the object's.
	byRun
	// byStem is what a claim's name has before an ordinal.
	byStem
)

type indexKey struct {
	index index
	value string
}

// store holds the facts of one kind of object. A fact never changes once it is stored.
// client-go's indexer would take several times the memory, with a set for every key.
type store[F fact] struct {
	// keys lists what to find a fact by, within its namespace.
	keys func(*F) []indexKey

	mu         sync.RWMutex
	namespaces map[string]*shelf[F]
}

type shelf[F fact] struct {
	byName  map[string]*F
	indexed map[indexKey][]*F
}

// put stores a fact, or removes it if that is nil, and returns the one before.
func (s *store[F]) put(namespace, name string, facts *F) (old *F) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sh := s.namespaces[namespace]
	if sh == nil {
		sh = &shelf[F]{byName: map[string]*F{}, indexed: map[indexKey][]*F{}}
	}
	old = sh.byName[name]
	for _, key := range s.keysOf(old) {
		if sh.indexed[key] = slices.DeleteFunc(sh.indexed[key], func(f *F) bool { return f == old }); len(sh.indexed[key]) == 0 {
			delete(sh.indexed, key)
		}
	}
	for _, key := range s.keysOf(facts) {
		sh.indexed[key] = append(sh.indexed[key], facts)
	}
	if sh.byName[name] = facts; facts == nil {
		delete(sh.byName, name)
	}
	if s.namespaces == nil {
		s.namespaces = map[string]*shelf[F]{}
	}
	if s.namespaces[namespace] = sh; len(sh.byName) == 0 {
		delete(s.namespaces, namespace)
	}
	return old
}

func (s *store[F]) keysOf(facts *F) []indexKey {
	if facts == nil || s.keys == nil {
		return nil
	}
	return s.keys(facts)
}

func (s *store[F]) get(namespace, name string) *F {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if sh := s.namespaces[namespace]; sh != nil {
		return sh.byName[name]
	}
	return nil
}

func (s *store[F]) find(namespace string, by index, values ...string) []*F {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []*F
	if sh := s.namespaces[namespace]; sh != nil {
		for _, value := range values {
			found = append(found, sh.indexed[indexKey{by, value}]...)
		}
	}
	return found
}

// in returns a namespace's facts by name.
func (s *store[F]) in(namespace string) map[string]*F {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if sh := s.namespaces[namespace]; sh != nil {
		return maps.Clone(sh.byName)
	}
	return nil
}

func (s *store[F]) namespaceNames() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.namespaces))
}

func keysFor(by index, values ...string) []indexKey {
	keys := make([]indexKey, len(values))
	for i, value := range values {
		keys[i] = indexKey{by, value}
	}
	return keys
}

func copies[F fact](facts []*F) []F {
	out := make([]F, len(facts))
	for i, f := range facts {
		out[i] = *f
	}
	return out
}
