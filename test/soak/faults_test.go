package soak

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
)

// fault does its damage and returns once the cluster has recovered.
type fault struct {
	name  string
	mayBe tolerance
	do    func(*testing.T, *traffic)
}

const rollingRestart, apiServerRestart = "rolling restart", "API server restart"

func faults() []fault {
	return []fault{
		{rollingRestart, nothing, func(t *testing.T, _ *traffic) { inSystem(t, "rollout", "restart", "deployment/pvc-tether") }},
		{"one replica deleted", nothing, func(t *testing.T, _ *traffic) { inSystem(t, "delete", "pod", cluster.Node.Replicas()[0].Pod.Name) }},
		{"finalizer rule revoked", revocation, revoke},
		{"CA Secret deleted", nothing, healing(true, func(t *testing.T) { inSystem(t, "delete", "secret/pvc-tether-ca") })},
		{"CA Secret corrupt", nothing, healing(true, func(t *testing.T) {
			inSystem(t, "patch", "secret/pvc-tether-ca", "-p", `{"stringData":{"tls.crt":"junk"}}`)
		})},
		{"CA and leaf rotation", nothing, rotate},
		{"caBundle wiped", misses, healing(false, func(t *testing.T) { harness.SetBundles(t, cluster, nil) })},
		{"both start with no Secret", misses, startTogether},
		{"SIGKILL of one", misses, kill(1)},
		{"SIGKILL of both", misses, kill(2)},
		{apiServerRestart, outage, restartAPIServer},
		{"link goes silent", misses, silence},
		{"API slow", misses, mistreat(sandbox.Fault{Delay: 10 * time.Second})},
		{"API answers 429", misses, mistreat(sandbox.Fault{Status: http.StatusTooManyRequests})},
		{"API answers 500", misses, mistreat(sandbox.Fault{Status: http.StatusInternalServerError})},
	}
}

func inSystem(t *testing.T, args ...string) {
	t.Helper()
	harness.Kubectl(t, cluster, append(args, "-n", "pvc-tether-system")...)
}

func silence(t *testing.T, tr *traffic) {
	cluster.Faults.SetQuietly(sandbox.Fault{Silent: true})
	harness.AwaitMetric(t, cluster, "pvc_tether_caches_fresh", 0)
	awaitMore(t, tr, workers)
	cluster.Faults.Set(sandbox.Fault{})
	harness.AwaitMetric(t, cluster, "pvc_tether_caches_fresh", 2)
}

func revoke(t *testing.T, tr *traffic) {
	for _, tn := range tr.tenants[:len(tr.tenants)/2] {
		harness.Must(t, cluster.RevokeFinalizers(t.Context(), tn.Name))
	}
}

// awaitCA waits until all replicas serve under one CA, which must differ from old.
func awaitCA(t *testing.T, old []byte) {
	t.Helper()
	harness.Eventually(t, func() error {
		ca := harness.StoredCA(t, cluster)
		if bytes.Equal(ca, old) {
			return errors.New("the CA has not been replaced")
		}
		return harness.CheckTrust(t, cluster, ca)
	})
}

// healing reports the time taken. It does not judge it, as no test here is timed.
func healing(newCA bool, damage func(*testing.T)) func(*testing.T, *traffic) {
	return func(t *testing.T, _ *traffic) {
		var old []byte
		if newCA {
			old = harness.StoredCA(t, cluster)
		}
		damage(t)
		start := time.Now()
		awaitCA(t, old)
		t.Logf("healed in %.1f s", time.Since(start).Seconds())
	}
}

// rotate lets a CA, and several leaves, run out by themselves.
func rotate(t *testing.T, _ *traffic) {
	harness.Must(t, cluster.AddFlags(t.Context(), "--ca-validity=1m", "--leaf-validity=20s"))
	old := harness.StoredCA(t, cluster)
	inSystem(t, "delete", "secret/pvc-tether-ca")
	awaitCA(t, old)
	awaitCA(t, harness.StoredCA(t, cluster))
	if signed := strings.Count(harness.Logs(t, cluster), "signed a serving certificate"); signed <= 6 {
		t.Errorf("%d certificates were signed, which leaves none for a renewal of the leaf alone", signed)
	}
	harness.Must(t, cluster.AddFlags(t.Context(), "--ca-validity=8760h", "--leaf-validity=168h"))
}

func startTogether(t *testing.T, _ *traffic) {
	harness.Must(t, cluster.Scale(t.Context(), 0))
	inSystem(t, "delete", "secret/pvc-tether-ca")
	harness.SetBundles(t, cluster, nil)
	harness.Must(t, cluster.Scale(t.Context(), 2))
	awaitCA(t, nil)
	if made := strings.Count(harness.Logs(t, cluster), "made a new CA"); made != 1 {
		t.Errorf("the replicas made %d CAs", made)
	}
}

func kill(replicas int) func(*testing.T, *traffic) {
	return func(t *testing.T, _ *traffic) {
		victims := cluster.Node.Replicas()[:replicas]
		for _, victim := range victims {
			victim.Kill()
		}
		harness.Eventually(t, func() error {
			if slices.ContainsFunc(victims, (*node.Replica).Ready) {
				return errors.New("the node has not noticed")
			}
			return nil
		})
	}
}

func restartAPIServer(t *testing.T, tr *traffic) {
	harness.Must(t, cluster.RestartAPIServer(t.Context()))
	// The fault includes the moments after, when our watches are still broken.
	awaitMore(t, tr, 5*workers)
	harness.AwaitMetric(t, cluster, "pvc_tether_caches_fresh", 2)
}

func mistreat(f sandbox.Fault) func(*testing.T, *traffic) {
	return func(t *testing.T, tr *traffic) {
		cluster.Faults.Set(f)
		defer cluster.Faults.Set(sandbox.Fault{})
		awaitMore(t, tr, 5*workers)
	}
}
