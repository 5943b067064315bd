package plugin

import (
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
)

// concurrentPatches is enough to finish thousands of claims in seconds without crowding the API server.
const concurrentPatches = 8

// job changes one claim, and says what it did.
type job struct {
	claim types.NamespacedName
	run   func() (string, error)
}

// runAll goes on past a failure, reports on every claim, and fails if any did.
func (a *app) runAll(progress *display.Progress, jobs []job) error {
	outcomes, failures := make([]string, len(jobs)), make([]error, len(jobs))
	var group errgroup.Group
	group.SetLimit(concurrentPatches)
	activity := "Updating " + display.Count(len(jobs), "claim")
	for i, j := range jobs {
		group.Go(func() error {
			outcomes[i], failures[i] = j.run()
			progress.Step(activity)
			return nil
		})
	}
	_ = group.Wait()
	progress.Clear()

	failed := 0
	for i, j := range jobs {
		if failures[i] != nil {
			failed++
			say(a.ErrOut, "%s: %v", j.claim, failures[i])
		} else {
			say(a.Out, "%s %s", j.claim, outcomes[i])
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, display.Count(len(jobs), "claim"))
	}
	return nil
}

// patchError names the right that is missing. Some clusters ask for "delete" from anyone who changes a claim's owners.
func patchError(err error) error {
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot set an ownerRef") {
		return client.NamePermission(err, "delete", "persistentvolumeclaims")
	}
	return client.NamePermission(err, "patch", "persistentvolumeclaims")
}
