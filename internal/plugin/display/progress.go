package display

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

const redrawInterval = 200 * time.Millisecond

// Progress keeps one line of a terminal up to date. It is silent on anything else, and for quick work. So is a nil one.
type Progress struct {
	mu       sync.Mutex
	terminal io.Writer
	counts   map[string]int
	drawn    time.Time
	showing  bool
}

// NewProgress draws on w if that is a terminal.
func NewProgress(w io.Writer) *Progress {
	p := &Progress{counts: map[string]int{}, drawn: time.Now()}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.terminal = w
	}
	return p
}

// Step counts one more of an activity, such as "Reading pods".
func (p *Progress) Step(activity string) {
	if p == nil || p.terminal == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts[activity]++
	if time.Since(p.drawn) >= redrawInterval {
		_, _ = fmt.Fprintf(p.terminal, "\r\x1b[K%s: %d", activity, p.counts[activity])
		p.drawn, p.showing = time.Now(), true
	}
}

// Print runs a function that prints whole lines, between two drawings.
func (p *Progress) Print(lines func()) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.erase()
	}
	lines()
}

func (p *Progress) erase() {
	if p.showing {
		_, _ = fmt.Fprint(p.terminal, "\r\x1b[K")
	}
	p.showing = false
}

// Clear makes way for other output.
func (p *Progress) Clear() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	clear(p.counts)
	p.drawn = time.Now()
}
