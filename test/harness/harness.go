// Package harness is the vocabulary of the tests that run on the sandbox. Each helper fails the test on an error.
package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/prometheus/common/model"

	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// Main runs a package's tests on one cluster with pvc-tether installed, which it stores in shared.
func Main(m *testing.M, opts sandbox.Options, shared **sandbox.Cluster) {
	os.Exit(func() int {
		c, err := sandbox.Start(context.Background(), opts)
		if err == nil {
			defer c.Stop()
			err = c.Install(context.Background())
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "FAIL:", err)
			return 1
		}
		*shared = c
		code := m.Run()
		if err := checkForCrashes(c); err != nil {
			fmt.Fprintln(os.Stderr, "FAIL:", err)
			return 1
		}
		return code
	}())
}

// Start gives one test a cluster of its own, without pvc-tether.
func Start(tb testing.TB, opts sandbox.Options) *sandbox.Cluster {
	tb.Helper()
	c, err := sandbox.Start(tb.Context(), opts)
	Must(tb, err)
	tb.Cleanup(c.Stop)
	tb.Cleanup(func() { Must(tb, checkForCrashes(c)) })
	return c
}

// Must stops the test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Eventually stops the test unless check comes to pass.
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	Must(tb, sandbox.Until(tb.Context(), check))
}

// Kubectl runs kubectl as an administrator and returns what it printed.
func Kubectl(tb testing.TB, c *sandbox.Cluster, args ...string) string {
	tb.Helper()
	out, err := c.Kubectl(tb.Context(), args...)
	Must(tb, err)
	return out
}

// PauseCollector freezes kube-controller-manager, and so the garbage collector, until resume is called or the test ends.
func PauseCollector(tb testing.TB, c *sandbox.Cluster) (resume func()) {
	tb.Helper()
	resume = func() { c.ControllerManager.Signal(syscall.SIGCONT) }
	tb.Cleanup(resume)
	c.ControllerManager.Signal(syscall.SIGSTOP)
	return resume
}

// Metric sums a metric over the running replicas.
func Metric(tb testing.TB, c *sandbox.Cluster, name string, labels ...model.LabelPair) float64 {
	tb.Helper()
	total := 0.0
	for _, replica := range c.Node.Replicas() {
		value, err := sandbox.Metric(tb.Context(), replica, name, labels...)
		Must(tb, err)
		total += value
	}
	return total
}

// AwaitMetric waits until a metric adds up to a value over the running replicas.
func AwaitMetric(tb testing.TB, c *sandbox.Cluster, name string, want float64) {
	tb.Helper()
	Eventually(tb, func() error {
		if got := Metric(tb, c, name); got != want {
			return fmt.Errorf("%s adds up to %v over the replicas, want %v", name, got, want)
		}
		return nil
	})
}

// AwaitEach waits until every replica by itself reports a value for a metric, or for one label's name and value.
func AwaitEach(tb testing.TB, c *sandbox.Cluster, want float64, name string, label ...string) {
	tb.Helper()
	var labels []model.LabelPair
	for pair := range slices.Chunk(label, 2) {
		labels = append(labels, model.LabelPair{Name: model.LabelName(pair[0]), Value: model.LabelValue(pair[1])})
	}
	for _, replica := range c.Node.Replicas() {
		Eventually(tb, func() error {
			if got, err := sandbox.Metric(tb.Context(), replica, name, labels...); got != want || err != nil {
				return errors.Join(err, fmt.Errorf("%s%v is %v on %s, want %v", name, label, got, replica.Pod.Name, want))
			}
			return nil
		})
	}
}

// Logs joins what the running replicas have logged.
func Logs(tb testing.TB, c *sandbox.Cluster) string {
	tb.Helper()
	var all []byte
	for _, replica := range c.Node.Replicas() {
		log, err := os.ReadFile(replica.LogFile)
		Must(tb, err)
		all = append(all, log...)
	}
	return string(all)
}

// checkForCrashes finds what no assertion would, since the node restarts a replica and the race detector only prints.
func checkForCrashes(c *sandbox.Cluster) error {
	files, err := filepath.Glob(filepath.Join(c.Dir, "pvc-tether-*.log"))
	for _, file := range files {
		log, readErr := os.ReadFile(file)
		if at := crash.FindIndex(log); at != nil {
			return fmt.Errorf("%s:\n%.4000s", filepath.Base(file), log[at[0]:])
		}
		err = errors.Join(err, readErr)
	}
	return err
}

var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )|"cause":"panic"|"error":"panic: `)
