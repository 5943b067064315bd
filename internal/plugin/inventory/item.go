package inventory

import (
	"cmp"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Item is one claim and what was found out about it.
type Item struct {
	ownerref.Usage
	Object *corev1.PersistentVolumeClaim
	// NamespaceObject is nil if the user may not read it.
	NamespaceObject *corev1.Namespace
	Evidence        ownerref.Evidence
	State           State
	// Reason is the recorded one or, for a claim that admission never judged, the one it would get.
	Reason ownerref.Reason
	// Run is the Workflow that owns the claim, made it or is named in it, if that still exists.
	Run *Run
	// UnreadWorkloads are the kinds of service that the user may not list, any of which might want the claim.
	UnreadWorkloads []string
	// Retain is set when the disk will outlive the claim.
	Retain bool

	around *surroundings
	// namesake is a run whose name the claim holds. It may be a retry that has yet to mount the claim.
	namesake *Run
}

func (inv *Inventory) item(pvc *corev1.PersistentVolumeClaim) *Item {
	s := inv.namespaces[pvc.Namespace]
	it := &Item{Object: pvc, NamespaceObject: s.namespace, UnreadWorkloads: inv.unreadWorkloads, around: s}
	it.Usage = ownerref.Usage{Claim: facts.Claim(pvc), Pods: s.mounters[pvc.Name], Workflows: map[types.UID]*ownerref.Workflow{}}
	for _, key := range it.Claim.LookupKeys() {
		it.Consumers = append(it.Consumers, s.consumers[key]...)
	}
	if s.namespace != nil {
		it.Namespace = facts.Namespace(s.namespace)
	}
	if len(it.Claim.Owners) == 0 {
		it.Evidence = s.attempts.Creator(it.Usage)
	}
	known := append(it.Claim.Tethers(), it.Claim.Creator)
	if it.Evidence.Step != nil {
		known = append(known, it.Evidence.Step.Workflow)
	}
	for _, id := range known {
		it.Run = cmp.Or(it.Run, s.runs[id.UID])
	}
	for _, id := range append(known, it.Related()...) {
		if run := s.runs[id.UID]; run != nil {
			it.Workflows[id.UID] = &run.Workflow
		}
	}
	for _, run := range s.markers[pvc.Name] {
		it.Workflows[run.UID] = &run.Workflow
	}
	if it.Run == nil {
		it.namesake = s.runNamedIn(pvc.Name)
	}
	if !it.Claim.Creator.Known() {
		it.Run = cmp.Or(it.Run, it.namesake)
	}

	it.Retain = inv.retainClasses[ptr.Deref(pvc.Spec.StorageClassName, "")]
	if retain, exists := inv.retainVolumes[pvc.Spec.VolumeName]; exists {
		it.Retain = retain
	}
	it.State, it.Reason = it.classify()
	return it
}

// runNamedIn looks up every run of dash-separated words in name, longest first.
func (s *surroundings) runNamedIn(name string) *Run {
	words := strings.Split(name, "-")
	for length := len(words); length > 0; length-- {
		for start := 0; start+length <= len(words); start++ {
			if key := strings.Join(words[start:start+length], "-"); key != "" && s.runsByKey[key] != nil {
				return s.runsByKey[key]
			}
		}
	}
	return nil
}

// FindRun returns a Workflow of the claim's namespace by UID, or nil.
func (it *Item) FindRun(uid types.UID) *Run { return it.around.runs[uid] }

// RunNamed returns a Workflow of the claim's namespace by name, or nil.
func (it *Item) RunNamed(name string) *Run {
	for _, run := range it.around.runs {
		if run.Name == name {
			return run
		}
	}
	return nil
}

// With is the claim's usage, with one more Workflow known.
func (it *Item) With(run *Run) ownerref.Usage {
	u := it.Usage
	u.Workflows = maps.Clone(u.Workflows)
	u.Workflows[run.UID] = &run.Workflow
	return u
}

// Bytes is the size of the bound volume, or else the size asked for.
func (it *Item) Bytes() int64 {
	if capacity, bound := it.Object.Status.Capacity[corev1.ResourceStorage]; bound {
		return capacity.Value()
	}
	return it.Object.Spec.Resources.Requests.Storage().Value()
}

// Expiry is the latest time at which the last of these owners will be deleted, or zero if that is not known.
func (it *Item) Expiry(owners []ownerref.Identity) time.Time {
	var last time.Time
	if len(it.Claim.Owners) > len(owners) {
		// An owner that is not ours has no date that we know.
		return last
	}
	for _, id := range owners {
		run := it.FindRun(id.UID)
		switch {
		case run == nil:
		case run.Expiry().IsZero():
			return time.Time{}
		case run.Expiry().After(last):
			last = run.Expiry()
		}
	}
	return last
}
