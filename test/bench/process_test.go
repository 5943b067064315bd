package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
)

// residentMiB reads VmRSS, or its peak VmHWM, from Linux's /proc. It is 0 for a process that has ended.
func residentMiB(b *testing.B, pid int, field string) float64 {
	b.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, found := strings.Cut(string(status), field+":")
	if !found {
		return 0
	}
	kib, err := strconv.ParseFloat(strings.Fields(line)[0], 64)
	harness.Must(b, err)
	return kib / 1024
}

// peakMiB is that of the replica that has needed the most.
func peakMiB(b *testing.B, c *sandbox.Cluster) float64 {
	b.Helper()
	peak := 0.0
	for _, replica := range c.Node.Replicas() {
		peak = max(peak, residentMiB(b, replica.PID(), "VmHWM"))
	}
	return peak
}

// processorTime adds up the replicas' threads from /proc. Their own metric is coarser, and reading it costs them a scrape.
func processorTime(b *testing.B, replicas ...*node.Replica) time.Duration {
	b.Helper()
	var total time.Duration
	for _, replica := range replicas {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", replica.PID()))
		harness.Must(b, err)
		if len(threads) == 0 {
			b.Fatalf("/proc has no schedstat for %s", replica.Pod.Name)
		}
		for _, thread := range threads {
			stat, err := os.ReadFile(thread)
			harness.Must(b, err)
			var running time.Duration
			_, err = fmt.Sscan(string(stat), &running)
			harness.Must(b, err)
			total += running
		}
	}
	return total
}

// processorCost is the processor time that all replicas take while do runs.
func processorCost(b *testing.B, c *sandbox.Cluster, do func()) time.Duration {
	b.Helper()
	replicas := c.Node.Replicas()
	before := processorTime(b, replicas...)
	do()
	return processorTime(b, replicas...) - before
}

// awaitQuiet waits until the replicas have worked off their queues, which only their processor time shows.
func awaitQuiet(b *testing.B, c *sandbox.Cluster) {
	b.Helper()
	const window = 500 * time.Millisecond
	harness.Eventually(b, func() error {
		if busy := processorCost(b, c, func() { <-time.After(window) }); busy > window/20 {
			return fmt.Errorf("the replicas were busy for %s of %s", busy, window)
		}
		return nil
	})
}
