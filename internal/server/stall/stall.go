// Package stall names the kinds that the server cannot read. One such kind stops all deletion, so it must never go unnoticed.
package stall

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// logEvery is how often a stall that lasts is logged again.
const logEvery = time.Minute

var metric = prometheus.NewDesc("pvc_tether_unreadable_kind", "1 for each kind that this replica cannot read. It deletes no claim meanwhile.", []string{"resource", "cause"}, nil)

// Board holds the current stalls, by who has met them: a watch, or the readings of one namespace.
type Board struct {
	log *zap.Logger

	mu       sync.Mutex
	byReader map[string]stall
	// logged is when each resource was last in the log.
	logged map[string]time.Time
}

type stall struct{ resource, cause string }

// NewBoard has no stalls.
func NewBoard(log *zap.Logger) *Board {
	return &Board{log: log, byReader: map[string]stall{}, logged: map[string]time.Time{}}
}

// Note says that a reader cannot read a kind.
func (b *Board) Note(reader, resource string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byReader[reader] = stall{resource: resource, cause: causeOf(err)}
	if time.Since(b.logged[resource]) >= logEvery {
		b.logged[resource] = time.Now()
		b.log.Error("cannot read a kind, so no claim is deleted until it can", zap.String("resource", resource), zap.Error(err))
	}
}

// Has reports whether a reader is stalled.
func (b *Board) Has(reader string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, isStalled := b.byReader[reader]
	return isStalled
}

// Clear says that a reader can read again.
func (b *Board) Clear(reader string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.byReader, reader)
}

// causeOf is one of a few words, as a metric's label must be. The log has the whole error.
func causeOf(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "Timeout"
	}
	return cmp.Or(string(apierrors.ReasonForError(err)), "Unknown")
}

// causes has one for each kind.
func (b *Board) causes() map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	causes := map[string]string{}
	for _, s := range b.byReader {
		causes[s.resource] = max(causes[s.resource], s.cause)
	}
	return causes
}

// String is as in "jobs.batch (Forbidden), pods (Timeout)". It is empty if all kinds can be read.
func (b *Board) String() string {
	var stalls []string
	for resource, cause := range b.causes() {
		stalls = append(stalls, resource+" ("+cause+")")
	}
	slices.Sort(stalls)
	return strings.Join(stalls, ", ")
}

// Describe makes a Board a prometheus.Collector.
func (*Board) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- metric }

// Collect reports each kind that cannot be read.
func (b *Board) Collect(metrics chan<- prometheus.Metric) {
	for resource, cause := range b.causes() {
		metrics <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, 1, resource, cause)
	}
}
