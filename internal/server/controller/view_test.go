package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/pvc-tether/pvc-tether/internal/kube/codec"
	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/server/stall"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var (
	owner, other = ownerref.Identity{Name: "owner", UID: "owner-uid"}, ownerref.Identity{Name: "other", UID: "other-uid"}
	team         = ownerref.Identity{Name: "team", UID: "team-uid"}
	keep         = ownerref.Setting{Value: "keep", Set: true}
	claimKey     = types.NamespacedName{Namespace: "team", Name: "data"}
)

// view is the cluster as the cache has it, or as it is.
type view struct {
	lifetime.Facts
	// others stands for every other claim.
	others lifetime.Claim
	// As the cache, it is stale now, or was until brokenUntil.
	stale       bool
	brokenUntil time.Time
	// flowing is set if its watches bring bookmarks.
	flowing bool
	// As the cluster, it fails a survey with trouble, and a removal or an Event with refusal.
	trouble, refusal error
	duringASurvey    change
	requests         []string
}

type change func(*view)

// newView has a claim that is held, that one running Workflow owns, and that one bare pod mounts.
func newView(changes ...change) *view {
	v := &view{}
	v.Usage = ownerref.Usage{
		Namespace: ownerref.Namespace{Identity: team, Label: ownerref.Setting{Value: "enforce", Set: true}},
		Claim: ownerref.Claim{
			Identity: ownerref.Identity{Name: claimKey.Name, UID: "claim-uid"}, Namespace: claimKey.Namespace, ResourceVersion: "1",
			Reason: ownerref.Tethered, Creator: owner, Owners: []metav1.OwnerReference{ownerref.Reference(owner, false), ownerref.Hold(team)},
		},
		Pods:      []ownerref.Pod{{Identity: ownerref.Identity{Name: "pod", UID: "pod-uid"}}},
		Workflows: map[types.UID]*ownerref.Workflow{owner.UID: {Identity: owner}, other.UID: {Identity: other}},
	}
	v.Record = &lifetime.Record{Claim: v.Claim.UID, Runs: []lifetime.Run{{Identity: owner}}}
	for _, apply := range changes {
		if apply != nil {
			apply(v)
		}
	}
	return v
}

func newController(t *testing.T, cached, cluster *view) *Controller {
	t.Helper()
	api := cluster.api()
	c := New(Options{
		Cache: asCache{cached}, Live: asLive{cluster}, Core: api.CoreV1(), Leases: api.CoordinationV1().Leases("system"),
		LastNotice: lifetime.DefaultLastNotice, Log: zap.NewNop(), Stalls: stall.NewBoard(zap.NewNop()), Metrics: prometheus.NewRegistry(),
	})
	t.Cleanup(c.shutDown)
	return c
}

func (v *view) claim() *lifetime.Claim { return new(v.Whole()) }

func (v *view) note(request string) { v.requests = append(v.requests, request) }

type asCache struct{ *view }

func (c asCache) Claim(key types.NamespacedName) *lifetime.Claim {
	if key != claimKey {
		return &c.others
	}
	return c.claim()
}

func (c asCache) Around(claim lifetime.Claim) lifetime.Facts {
	f := c.With(claim)
	f.Pods, f.Workflows = slices.Clone(f.Pods), maps.Clone(f.Workflows)
	return f
}

func (asCache) OnChange(func(lifetime.Facts)) {}

func (asCache) OnDeletion(func(lifetime.Claim, bool)) {}

func (c asCache) Fresh() bool { return !c.stale }

func (c asCache) Flowing() bool { return c.flowing }

func (c asCache) UnbrokenSince(then time.Time) bool { return !c.stale && !c.brokenUntil.After(then) }

// asLive notes each request.
type asLive struct{ *view }

func (l asLive) Namespace(context.Context, string) (ownerref.Namespace, error) {
	l.note("get namespace")
	return l.Facts.Namespace, nil
}

func (l asLive) Claim(context.Context, string, ownerref.Identity) (*lifetime.Claim, error) {
	l.note("get claim")
	return l.claim(), nil
}

func (l asLive) Pod(context.Context, string, ownerref.Identity) (*ownerref.Pod, error) {
	l.note("get pod")
	return &l.Pods[0], nil
}

func (l asLive) Workflow(_ context.Context, _ string, id ownerref.Identity) (*ownerref.Workflow, error) {
	l.note("get " + id.Name)
	return l.Workflows[id.UID], nil
}

func (l asLive) WorkflowLives(ctx context.Context, namespace string, id ownerref.Identity) (bool, error) {
	wf, err := l.Workflow(ctx, namespace, id)
	return wf != nil, err
}

func (l asLive) Unfinished(context.Context, string, ownerref.Consumer) (bool, error) {
	l.note("get task")
	return len(l.Consumers) > 0, nil
}

func (asLive) Retained(context.Context, string) (bool, error) { return false, nil }

func (asLive) Exists(context.Context, string, ownerref.Consumer) (bool, error) { return false, nil }

func (l asLive) Survey(context.Context, string) (live.Survey, error) {
	l.note("survey")
	ix := index.New()
	ix.Namespaces.Put("", team.Name, new(l.Facts.Namespace))
	for _, consumer := range l.Consumers {
		consumer.Claims = ownerref.WordsOf(claimKey.Name)
		ix.AddConsumerKind().Put(claimKey.Namespace, consumer.Name, &consumer)
	}
	if l.duringASurvey != nil {
		l.duringASurvey(l.view)
	}
	return live.Survey{Index: ix, Lists: 12, WorkflowsNotServed: l.WorkflowsNotServed}, l.trouble
}

// api refuses a patch whose resourceVersion is not the live claim's, and notes the others.
func (v *view) api() *fake.Clientset {
	api := fake.NewClientset()
	api.PrependReactor("patch", "persistentvolumeclaims", func(action clienttesting.Action) (bool, runtime.Object, error) {
		var patch corev1.PersistentVolumeClaim
		if err := json.Unmarshal(action.(clienttesting.PatchAction).GetPatch(), &patch); err != nil {
			return true, nil, err
		}
		if patch.ResourceVersion != v.Claim.ResourceVersion {
			return true, nil, apierrors.NewConflict(corev1.Resource("persistentvolumeclaims"), claimKey.Name, errors.New("stale"))
		}
		if len(patch.OwnerReferences) == 1 && ownerref.IsWorkflow(patch.OwnerReferences[0]) {
			v.note("let go")
			return true, &patch, v.refusal
		}
		v.note(strings.TrimSpace(fmt.Sprintf("patch to %d owners %s", len(patch.OwnerReferences), patch.Annotations[ownerref.ReasonAnnotation])))
		annotations := codec.Encode(v.Whole())
		maps.Copy(annotations, patch.Annotations)
		maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
		patch.Annotations = annotations
		patch.Namespace, patch.Name, patch.UID = claimKey.Namespace, claimKey.Name, v.Claim.UID
		return true, &patch, nil
	})
	api.PrependReactor("delete", "persistentvolumeclaims", func(action clienttesting.Action) (bool, runtime.Object, error) {
		preconditions := action.(clienttesting.DeleteAction).GetDeleteOptions().Preconditions
		v.note(fmt.Sprintf("delete %s at %s", *preconditions.UID, *preconditions.ResourceVersion))
		return true, nil, v.refusal
	})
	api.PrependReactor("create", "events", func(clienttesting.Action) (bool, runtime.Object, error) {
		v.note("warn")
		return true, nil, v.refusal
	})
	return api
}
