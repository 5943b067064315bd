package plugin

import (
	"fmt"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
)

// concurrentPatches is enough to finish thousands of claims in seconds without crowding the API server.
const concurrentPatches = 8

// job changes one claim, and says what it did.
type job struct {
	claim types.NamespacedName
	run   func() (string, error)
}

// runAll reports on each claim as it is done, so that a run that is cut short leaves a record. It goes on past a failure, and fails if any did.
func (a *app) runAll(progress *display.Progress, jobs []job) error {
	var group errgroup.Group
	group.SetLimit(concurrentPatches)
	activity, failed := "Updating "+display.Count(len(jobs), "claim"), 0
	// Each job reports after the one before it, which keeps the order.
	previous := make(chan struct{})
	close(previous)
	for _, j := range jobs {
		turn, reported := previous, make(chan struct{})
		previous = reported
		group.Go(func() error {
			defer close(reported)
			outcome, err := j.run()
			<-turn
			progress.Print(func() {
				if err != nil {
					failed++
					say(a.ErrOut, "%s: %v", j.claim, err)
				} else {
					say(a.Out, "%s %s", j.claim, outcome)
				}
			})
			progress.Step(activity)
			return nil
		})
	}
	_ = group.Wait()
	progress.Clear()
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, display.Count(len(jobs), "claim"))
	}
	return nil
}
