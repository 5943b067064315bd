package cache

import (
	"sync"
	"time"
)

// link says since when a watch has been open.
type link struct {
	mu        sync.Mutex
	connected bool
	// since is when it opened, and brokeAt when it last closed.
	since, brokeAt time.Time
}

func (l *link) setConnected(connected bool) {
	// The API server ends every watch after some minutes. One that is renewed at once has missed nothing.
	const renewal = time.Second
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case connected == l.connected:
	case !connected:
		l.brokeAt = time.Now()
	case time.Since(l.brokeAt) > renewal:
		l.since = time.Now()
	}
	l.connected = connected
}

// followingSince is zero while a broken watch may be hiding changes.
func (l *link) followingSince() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.connected {
		return time.Time{}
	}
	return l.since
}
