package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

type claimQueue = workqueue.TypedRateLimitingInterface[types.NamespacedName]

func newClaimQueue() claimQueue {
	// Retries stay frequent, since a replica may stop before it has recorded what it saw.
	const firstRetry, slowestRetry = 20 * time.Millisecond, 5 * time.Second
	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[types.NamespacedName]{Queue: &byTurns{waiting: map[string][]string{}}})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[types.NamespacedName]{Queue: queue})
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](firstRetry, slowestRetry)
	return workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[types.NamespacedName]{DelayingQueue: delaying})
}

// byTurns orders a work queue so that namespaces take turns. Thousands of claims in one then do not hold up another's.
type byTurns struct {
	turns   []string
	waiting map[string][]string
	length  int
}

func (q *byTurns) Push(key types.NamespacedName) {
	if len(q.waiting[key.Namespace]) == 0 {
		q.turns = append(q.turns, key.Namespace)
	}
	q.waiting[key.Namespace] = append(q.waiting[key.Namespace], key.Name)
	q.length++
}

func (q *byTurns) Pop() types.NamespacedName {
	namespace := q.turns[0]
	names := q.waiting[namespace]
	q.turns = q.turns[1:]
	q.length--
	if len(names) > 1 {
		q.waiting[namespace] = names[1:]
		q.turns = append(q.turns, namespace)
	} else {
		delete(q.waiting, namespace)
	}
	return types.NamespacedName{Namespace: namespace, Name: names[0]}
}

func (q *byTurns) Len() int { return q.length }

func (*byTurns) Touch(types.NamespacedName) {}
