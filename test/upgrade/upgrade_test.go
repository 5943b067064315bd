// Package upgrade rolls a cluster from the last release to this checkout, with both servers at work side by side.
package upgrade

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
)

const (
	releasedImage = "pvc-tether:released"
	day           = 24 * time.Hour
)

func TestRollingUpgrade_NoClaimIsReleasedAndNoDeadlineComesForward(t *testing.T) {
	released := os.Getenv("RELEASED")
	if released == "" {
		t.Fatal(`$RELEASED is not set; run "make test-upgrade"`)
	}
	c := harness.Start(t, sandbox.Options{NoArgoController: true, Images: map[string]string{releasedImage: filepath.Join(released, "bin", "pvc-tether")}})
	manifests := harness.Kubectl(t, c, "kustomize", filepath.Join(released, "deploy"))
	_, err := c.Run(t.Context(), strings.ReplaceAll(manifests, "pvc-tether:dev", releasedImage), c.Tools.Kubectl, "apply", "-f", "-")
	harness.Must(t, err)
	harness.Must(t, c.AwaitServing(t.Context()))

	u := &upgrade{Tenant: harness.NewTenant(t, c, "enforce"), oldPlugin: filepath.Join(released, "bin", "kubectl-tether"), want: map[string]time.Duration{}}
	u.Kubectl("annotate", "namespace", u.Name, fixture.KeepFor+"=7d", fixture.KeepFailedFor+"=2w")
	history := watchClaims(u.Tenant)
	before := u.makeEveryKindOfClaim()

	// The rollout stops after its first new replica, until minReadySeconds is taken away again.
	u.setMinReady(3600)
	harness.Kubectl(t, c, "apply", "-k", "deploy")
	harness.Eventually(t, func() error {
		if replicas := c.Node.Replicas(); len(replicas) < 3 || !replicas[2].Ready() {
			return errors.New("no new replica is ready")
		}
		return nil
	})
	u.wantImages(releasedImage, releasedImage, "pvc-tether:dev")
	during := u.makeEveryKindOfClaim()
	u.finish(before[0])
	u.AwaitADeletion()
	u.wantImages(releasedImage, releasedImage, "pvc-tether:dev")

	u.setMinReady(0)
	harness.Must(t, c.AwaitServing(t.Context()))
	u.wantImages("pvc-tether:dev", "pvc-tether:dev")
	for _, r := range []run{before[1], during[0], during[1]} {
		u.finish(r)
	}
	for name, length := range u.want {
		u.awaitAnnounced(name, length)
	}
	history.check(t)
	for name := range u.want {
		u.Hasten(u.AwaitHeld(name, "expiring"))
	}
}

type upgrade struct {
	*harness.Tenant
	oldPlugin string
	// want is the length of each countdown, by the claim's name.
	want map[string]time.Duration
}

type run struct {
	*wfv1.Workflow
	claim *corev1.PersistentVolumeClaim
}

func (u *upgrade) start() run {
	wf, claim := u.Run()
	return run{wf, u.AwaitHeld(claim.Name, "tethered", wf)}
}

// makeEveryKindOfClaim leaves several counting down, and returns two runs that still own theirs.
func (u *upgrade) makeEveryKindOfClaim() [2]run {
	failed := u.start()
	u.Finish(failed.Workflow, wfv1.WorkflowFailed)
	u.Delete(failed.Workflow)
	u.want[failed.claim.Name] = 14 * day
	u.finish(u.start())

	postponed, extended := u.start(), u.start()
	u.finish(postponed)
	u.SetDeadline(postponed.claim, 30*day)
	u.want[postponed.claim.Name] = 30 * day
	u.finish(extended)
	u.runOldPlugin("keep", extended.claim.Name, "--for=60d")
	u.want[extended.claim.Name] = 60 * day

	leaked := harness.Create(u.Tenant, fixture.Claim("leaked-"))
	u.runOldPlugin("expire", leaked.Name, "--in=21d", "--yes")
	u.want[leaked.Name] = 21 * day
	return [2]run{u.start(), u.start()}
}

func (u *upgrade) runOldPlugin(args ...string) {
	_, err := u.Cluster.Run(u.T.Context(), "", u.oldPlugin, append(args, "-n", u.Name)...)
	harness.Must(u.T, err)
}

// finish lets a run succeed and go.
func (u *upgrade) finish(r run) {
	u.Finish(r.Workflow, wfv1.WorkflowSucceeded)
	u.Delete(r.Workflow)
	u.AwaitHeld(r.claim.Name, "expiring")
	u.want[r.claim.Name] = 7 * day
}

func (u *upgrade) setMinReady(seconds int) {
	patch := fmt.Sprintf(`{"spec":{"minReadySeconds":%d,"progressDeadlineSeconds":7200}}`, seconds)
	harness.Kubectl(u.T, u.Cluster, "patch", "deployment", "pvc-tether", "-n", "pvc-tether-system", "-p", patch)
}

func (u *upgrade) wantImages(want ...string) {
	u.T.Helper()
	if !slices.EqualFunc(u.Cluster.Node.Replicas(), want, func(r *node.Replica, image string) bool { return r.Pod.Spec.Containers[0].Image == image }) {
		u.T.Fatalf("want the images %v: %s", want, harness.Kubectl(u.T, u.Cluster, "get", "pods", "-n", "pvc-tether-system"))
	}
}

// awaitAnnounced waits until this release counts a claim down, for at least some time since it was made.
func (u *upgrade) awaitAnnounced(name string, length time.Duration) {
	u.T.Helper()
	harness.Eventually(u.T, func() error {
		claim := u.AwaitHeld(name, "expiring")
		item := harness.ReadStatus(u.T, u.Cluster, "-n", u.Name, name).Items[0]
		if item.Blocker != "counting-down" || item.Expires.Before(claim.CreationTimestamp.Add(length-time.Second)) {
			return fmt.Errorf("want a countdown of %s, got %+v from %v", length, item, claim.Annotations)
		}
		return nil
	})
}

// history is every version of every claim.
type history struct {
	mu       sync.Mutex
	versions map[string][]*corev1.PersistentVolumeClaim
}

func watchClaims(tn *harness.Tenant) *history {
	h := &history{versions: map[string][]*corev1.PersistentVolumeClaim{}}
	changes, err := tn.Cluster.Kube.CoreV1().PersistentVolumeClaims(tn.Name).Watch(tn.T.Context(), metav1.ListOptions{})
	harness.Must(tn.T, err)
	tn.T.Cleanup(changes.Stop)
	go func() {
		for event := range changes.ResultChan() {
			if claim, ok := event.Object.(*corev1.PersistentVolumeClaim); ok {
				h.mu.Lock()
				h.versions[claim.Name] = append(h.versions[claim.Name], claim)
				h.mu.Unlock()
			}
		}
	}()
	return h
}

func (h *history) check(t *testing.T) {
	// A countdown takes about six patches. Servers that undo each other's would make hundreds.
	const mostVersions = 20
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.versions) == 0 {
		t.Error("the watch saw no claim")
	}
	for name, versions := range h.versions {
		if len(versions) > mostVersions {
			t.Errorf("%s was changed %d times", name, len(versions))
		}
		for i, claim := range versions[1:] {
			before := versions[i]
			if len(before.OwnerReferences) > 0 && len(claim.OwnerReferences) == 0 {
				t.Errorf("%s was released: %v", name, claim.Annotations)
			}
			if harness.Deadline(claim).Before(harness.Deadline(before)) {
				t.Errorf("the deadline of %s came forward, from %v to %v", name, before.Annotations, claim.Annotations)
			}
		}
	}
}
