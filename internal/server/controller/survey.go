package controller

import (
	"context"
	"sync"
	"time"

	"github.com/pvc-tether/pvc-tether/internal/kube/index"
)

const (
	// surveyTimeout leaves time to list a large namespace's pods and Workflows.
	surveyTimeout = 2 * time.Minute
	// surveyLife bounds how long a late watch can hide what came after a deadline.
	surveyLife = time.Minute
)

// survey is a live reading of all that could want the claims of a namespace.
//
// It shows whatever was made before it began, so it serves every claim that was due by then.
// What comes later is for the caches to show, so it serves only while they are unbroken.
type survey struct {
	*index.Index
	began time.Time
}

// surveys keeps the latest of each namespace, for surveyLife.
type surveys struct {
	mu     sync.Mutex
	latest map[string]*survey
}

func (s *surveys) read(ctx context.Context, live Live, namespace string) (*survey, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	began := time.Now()
	found, err := live.Survey(ctx, namespace)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest[namespace] = &survey{Index: found, began: began}
	time.AfterFunc(surveyLife, func() { s.drop(namespace, began) })
	return s.latest[namespace], nil
}

// get is nil if there is none.
func (s *surveys) get(namespace string) *survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest[namespace]
}

// drop forgets the survey that began at a time, unless a newer one has replaced it.
func (s *surveys) drop(namespace string, began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if latest := s.latest[namespace]; latest != nil && latest.began.Equal(began) {
		delete(s.latest, namespace)
	}
}
