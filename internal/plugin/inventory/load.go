// Package inventory gathers claims and all that bears on them, and works out the state of each.
package inventory

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Inventory is the claims of one namespace, or of all.
type Inventory struct {
	Items []*Item
	// Warnings say what could not be read, and what is unknown for it.
	Warnings []string
	// ReleasedVolumes is nil if the user may not list volumes.
	ReleasedVolumes []Volume

	byKey                        map[types.NamespacedName]*Item
	index                        *index.Index
	namespaces                   map[string]*surroundings
	retainVolumes, retainClasses map[string]bool
	// unreadWorkloads are the kinds of service that the user may not list.
	unreadWorkloads []string
}

// surroundings are what the plugin needs of one namespace, beyond who wants which claim.
type surroundings struct {
	namespace *corev1.Namespace
	steps     []ownerref.Pod
	attempts  ownerref.Attempts
	runs      map[types.UID]*Run
	// runsByKey finds a run by anything that a claim's name may hold: its name, UID or run id.
	runsByKey map[string]*Run
	// templated are the runs whose volumeClaimTemplates made a claim, by its name.
	templated map[string]*Run
	// patterns are those of the names that pipelines use here.
	patterns patterns
	// wantsEvidence is set when some claim here has no owner.
	wantsEvidence bool
}

// Load classifies all the claims of a namespace, or of the cluster.
func Load(ctx context.Context, c client.Client, namespace string) (*Inventory, error) {
	return load(ctx, c, namespace, func(types.NamespacedName) bool { return true })
}

// load reads claims first, so that whatever made or uses one is seen after it.
func load(ctx context.Context, c client.Client, namespace string, isChosen func(types.NamespacedName) bool) (*Inventory, error) {
	defer c.Progress.Clear()
	inv := &Inventory{byKey: map[types.NamespacedName]*Item{}, index: index.New(), namespaces: map[string]*surroundings{}, retainVolumes: map[string]bool{}, retainClasses: map[string]bool{}}
	err := c.EachClaim(ctx, namespace, func(pvc *corev1.PersistentVolumeClaim) {
		if inv.namespaces[pvc.Namespace] == nil {
			inv.namespaces[pvc.Namespace] = &surroundings{
				runs: map[types.UID]*Run{}, runsByKey: map[string]*Run{}, templated: map[string]*Run{}, patterns: newPatterns(),
			}
		}
		around := inv.namespaces[pvc.Namespace]
		around.patterns.addClaim(pvc.Name)
		if facts.IsPrefilled(pvc) {
			inv.index.Claims.Add(pvc)
		}
		if isChosen(types.NamespacedName{Namespace: pvc.Namespace, Name: pvc.Name}) {
			around.wantsEvidence = around.wantsEvidence || len(pvc.OwnerReferences) == 0
			inv.Items = append(inv.Items, newItem(pvc))
		}
	})
	if err != nil {
		return nil, err
	}
	for _, read := range []func(context.Context, client.Client, string) error{inv.loadNamespaces, inv.loadPods, inv.loadRuns, inv.loadConsumers, inv.loadStorage} {
		if err := read(ctx, c, namespace); err != nil {
			return nil, err
		}
	}
	for _, s := range inv.namespaces {
		s.attempts = ownerref.IndexAttempts(s.steps)
		s.patterns.addDrivers(s.steps)
	}
	for _, it := range inv.Items {
		c.Progress.Step("Judging claims")
		inv.complete(it)
		inv.byKey[it.Key()] = it
	}
	return inv, nil
}

func (inv *Inventory) loadNamespaces(ctx context.Context, c client.Client, namespace string) error {
	namespaces, err := c.Namespaces(ctx, namespace)
	for _, ns := range namespaces {
		if s := inv.namespaces[ns.Name]; s != nil {
			s.namespace = ns
			inv.index.Namespaces.Add(ns)
		}
	}
	if refused, ok := errors.AsType[*client.PermissionError](err); ok {
		inv.Warnings = append(inv.Warnings, fmt.Sprintf("the namespace's mode is unknown: you need permission to %s %s", refused.Verb, refused.Resource))
		return nil
	}
	return err
}

func (inv *Inventory) loadPods(ctx context.Context, c client.Client, namespace string) error {
	return c.EachOf(ctx, c.Pods, namespace, func(object metav1.Object) {
		s := inv.namespaces[object.GetNamespace()]
		if s == nil {
			return
		}
		pod := facts.Pod(object.(*corev1.Pod))
		if len(pod.Claims) > 0 {
			inv.index.Pods.Put(object.GetNamespace(), pod.Name, &pod)
		}
		if pod.Step != nil {
			s.steps = append(s.steps, pod)
		}
	})
}

func (inv *Inventory) loadRuns(ctx context.Context, c client.Client, namespace string) error {
	err := c.EachWorkflow(ctx, namespace, func(wf *argo.Workflow) {
		s := inv.namespaces[wf.Namespace]
		if s == nil {
			return
		}
		run := NewRun(wf)
		s.runs[run.UID], s.runsByKey[run.Name], s.runsByKey[string(run.UID)], s.runsByKey[run.RunID] = run, run, run, run
		inv.index.Workflows.Put(wf.Namespace, wf.Name, &run.Workflow)
		for _, name := range wf.TemplatedClaims() {
			s.templated[name] = run
		}
		if s.wantsEvidence {
			s.steps = append(s.steps, facts.RecordedSteps(wf)...)
			s.patterns.addRun(run)
		}
	})
	if errors.Is(err, argo.ErrNotInstalled) {
		inv.Warnings = append(inv.Warnings, argo.ErrNotInstalled.Error())
		return nil
	}
	return err
}

// Find returns a claim, or nil.
func (inv *Inventory) Find(namespace, name string) *Item {
	return inv.byKey[types.NamespacedName{Namespace: namespace, Name: name}]
}
