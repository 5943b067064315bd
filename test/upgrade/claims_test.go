package upgrade

import (
	"fmt"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

const day = 24 * time.Hour

// claims makes claims of every kind, and remembers what must become of each.
type claims struct {
	t *testing.T
	// timed has keep-for and keep-failed-for, and plain has no setting.
	timed, plain *harness.Tenant

	// counting has the least length of each long countdown.
	counting map[claim]time.Duration
	// mistyped must wait for a person.
	mistyped []claim
	// due has the time from which each short-lived claim may go, by its name.
	due map[string]time.Time
}

type claim struct {
	tn *harness.Tenant
	*corev1.PersistentVolumeClaim
	// run is nil if none made it.
	run *wfv1.Workflow
}

func newClaims(t *testing.T, c *sandbox.Cluster) *claims {
	timed := harness.NewTenant(t, c, "enforce")
	timed.Kubectl("annotate", "namespace", timed.Name, fixture.KeepFor+"=7d", fixture.KeepFailedFor+"=2w")
	return &claims{t: t, timed: timed, plain: harness.NewTenant(t, c, "enforce"), counting: map[claim]time.Duration{}, due: map[string]time.Time{}}
}

// unheld is only so while the last release runs alone.
func (cs *claims) unheld() claim {
	wf, pvc := cs.plain.Run()
	harness.Must(cs.t, harness.Check(pvc, "tethered", wf))
	return claim{cs.plain, pvc, wf}
}

func (cs *claims) held() claim {
	wf, pvc := cs.timed.Run()
	return claim{cs.timed, cs.timed.AwaitHeld(pvc.Name, "tethered", wf), wf}
}

// keptByItsRun has a length of time that will be only on record once the run is gone.
func (cs *claims) keptByItsRun(keepFor string) claim {
	wf, pvc := cs.plain.Run()
	cs.plain.Annotate(wf, fixture.KeepFor, keepFor)
	harness.Eventually(cs.t, func() error {
		pvc = cs.plain.AwaitHeld(pvc.Name, "tethered", wf)
		if !strings.Contains(pvc.Annotations[fixture.Hold]+pvc.Annotations[fixture.History], keepFor) {
			return fmt.Errorf("%q is not on record in %v", keepFor, pvc.Annotations)
		}
		return nil
	})
	return claim{cs.plain, pvc, wf}
}

// end lets the claim's run finish and go.
func (c claim) end(phase wfv1.WorkflowPhase) {
	c.tn.Finish(c.run, phase)
	c.tn.Delete(c.run)
}

// countDown ends a run whose claim must then have some days.
func (cs *claims) countDown(c claim, phase wfv1.WorkflowPhase, length time.Duration) claim {
	c.end(phase)
	c.tn.AwaitHeld(c.Name, "expiring")
	cs.counting[c] = length
	return c
}

// letExpire ends a run whose claim must then go by itself, after a length of time.
func (cs *claims) letExpire(c claim, length time.Duration) claim {
	cs.due[c.Name] = time.Now().Add(length)
	c.end(wfv1.WorkflowSucceeded)
	return c
}

// startEveryKindOfCountdown uses the last release's plugin, since users upgrade theirs later.
func (cs *claims) startEveryKindOfCountdown() {
	cs.countDown(cs.held(), wfv1.WorkflowFailed, 14*day)
	cs.countDown(cs.held(), wfv1.WorkflowSucceeded, 7*day)
	cs.countDown(cs.keptByItsRun("9d"), wfv1.WorkflowSucceeded, 9*day)

	postponed := cs.countDown(cs.held(), wfv1.WorkflowSucceeded, 30*day)
	cs.timed.SetDeadline(postponed.PersistentVolumeClaim, 30*day)
	extended := cs.countDown(cs.held(), wfv1.WorkflowSucceeded, 60*day)
	cs.runOldPlugin("keep", extended.Name, "--for=60d")

	leaked := claim{tn: cs.timed, PersistentVolumeClaim: harness.Create(cs.timed, fixture.Claim("leaked-"))}
	cs.runOldPlugin("expire", leaked.Name, "--in=21d", "--yes")
	cs.counting[leaked] = 21 * day
}

// mistype ends a run that asked for something that no release understands.
func (cs *claims) mistype(c claim) {
	c.end(wfv1.WorkflowSucceeded)
	c.tn.AwaitHeld(c.Name, "tethered")
	cs.mistyped = append(cs.mistyped, c)
}

func (cs *claims) runOldPlugin(args ...string) {
	_, err := cs.timed.Cluster.Run(cs.t.Context(), "", released(cs.t, "bin/kubectl-tether"), append(args, "-n", cs.timed.Name)...)
	harness.Must(cs.t, err)
}

// awaitStatus waits until this release's status gives a blocker and, if that has one, a date some time after the claim was made.
func (c claim) awaitStatus(blocker string, length time.Duration) {
	t := c.tn.T
	t.Helper()
	harness.Eventually(t, func() error {
		stored := &corev1.PersistentVolumeClaim{}
		harness.Must(t, c.tn.Cluster.Client.Get(t.Context(), client.ObjectKeyFromObject(c), stored))
		item := harness.ReadStatus(t, c.tn.Cluster, "-n", c.Namespace, c.Name).Items[0]
		isTooSoon := length > 0 && item.Expires.Before(c.CreationTimestamp.Add(length-time.Second))
		if item.Blocker != blocker || isTooSoon {
			return fmt.Errorf("want %s and %s, got %+v from %v", blocker, length, item, stored.Annotations)
		}
		return nil
	})
}
