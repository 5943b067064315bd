package server

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

// connections caps the open connections of one port by closing an old one for each that is too many.
// If newcomers had to wait instead, anyone could shut out the kubelet and the API server by staying connected.
type connections struct {
	mu   sync.Mutex
	open map[net.Conn]activity
}

type activity struct {
	busy  bool
	since time.Time
}

// closesBefore puts idle connections first, and the oldest first among those.
func (a activity) closesBefore(b activity) bool {
	if a.busy != b.busy {
		return b.busy
	}
	return a.since.Before(b.since)
}

// track is an http.Server's ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, known := c.open[conn]
	switch {
	case state == http.StateClosed, state == http.StateHijacked:
		delete(c.open, conn)
	case state == http.StateNew && len(c.open) >= maxConnections:
		c.closeOne()
		fallthrough
	case state == http.StateNew, known:
		c.open[conn] = activity{busy: state == http.StateActive, since: time.Now()}
	}
}

func (c *connections) closeOne() {
	var first net.Conn
	for conn, a := range c.open {
		if first == nil || a.closesBefore(c.open[first]) {
			first = conn
		}
	}
	delete(c.open, first)
	// Closing the TLS layer would wait for the peer to take a farewell message.
	if secure, ok := first.(*tls.Conn); ok {
		first = secure.NetConn()
	}
	first.Close()
}
