package controller

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const (
	// A replica deletes deletionRate claims a second, so that a person can stop a wave by pausing.
	deletionRate = 5
	// batchSize claims of one namespace are deleted before the next namespace has its turn.
	batchSize = 5
	// A deletion that fails is tried again after firstBackoff, and then twice as late each time.
	firstBackoff, longestBackoff = 5 * time.Second, 10 * time.Minute
	// After mostTries, which take about ten minutes, the deadline counts as missed.
	mostTries = 7
)

// overdueClaims is the line of claims that wait for their last check.
type overdueClaims struct {
	namespaces workqueue.TypedInterface[string]
	pace       *rate.Limiter
	retries    workqueue.TypedRateLimiter[types.NamespacedName]

	mu sync.Mutex
	// deadlines are by namespace and name.
	deadlines map[string]map[string]time.Time
}

func newOverdueClaims() *overdueClaims {
	return &overdueClaims{
		namespaces: workqueue.NewTyped[string](),
		pace:       rate.NewLimiter(deletionRate, 2*batchSize),
		retries:    workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](firstBackoff, longestBackoff),
		deadlines:  map[string]map[string]time.Time{},
	}
}

func (o *overdueClaims) add(key types.NamespacedName, deadline time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.deadlines[key.Namespace] == nil {
		o.deadlines[key.Namespace] = map[string]time.Time{}
	}
	o.deadlines[key.Namespace][key.Name] = deadline
	o.namespaces.Add(key.Namespace)
}

// take removes up to some number of the claims that were due by a time. If more are waiting, their namespace
// goes to the back of the line. A map's order is random, so two replicas seldom take the same claim.
func (o *overdueClaims) take(namespace string, dueBy time.Time, most int) []types.NamespacedName {
	o.mu.Lock()
	defer o.mu.Unlock()
	var taken []types.NamespacedName
	waiting := o.deadlines[namespace]
	for name, deadline := range waiting {
		if len(taken) == most {
			break
		}
		if !deadline.After(dueBy) {
			taken = append(taken, types.NamespacedName{Namespace: namespace, Name: name})
			delete(waiting, name)
		}
	}
	if len(waiting) > 0 {
		o.namespaces.Add(namespace)
	} else {
		delete(o.deadlines, namespace)
	}
	return taken
}

func (o *overdueClaims) countIn(namespace string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.deadlines[namespace])
}

func (o *overdueClaims) hasLine() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.deadlines) > 0
}
