// Package index finds who wants which claim. The server's watches, the reading
// before a deletion and the plugin each fill one, so they cannot differ on that.
package index

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// EveryClaim is what an object names when it is past a limit, and so counts as wanting all the claims of its namespace.
const EveryClaim = ownerref.OtherPlaceholder

// Index holds the facts of all that bears on claims. Namespaces are stored under the namespace "".
type Index struct {
	Namespaces Table[ownerref.Namespace]
	// Claims must hold at least the clones, which want their source.
	Claims    Table[ownerref.Claim]
	Pods      Table[ownerref.Pod]
	Workflows Table[ownerref.Workflow]
	consumers []*Table[ownerref.Consumer]
}

// New makes an empty index.
func New() *Index {
	return &Index{
		Namespaces: Table[ownerref.Namespace]{Read: readNamespace},
		Claims:     Table[ownerref.Claim]{Read: readClaim, keys: claimKeys},
		Pods:       Table[ownerref.Pod]{Read: readPod, keys: podKeys},
		Workflows:  Table[ownerref.Workflow]{Read: readWorkflow, keys: workflowKeys},
	}
}

// AddConsumerKind makes the table for one more kind of consumer. It must not be called while the index is being read.
func (ix *Index) AddConsumerKind() *Table[ownerref.Consumer] {
	table := &Table[ownerref.Consumer]{Read: readConsumer, keys: consumerKeys}
	ix.consumers = append(ix.consumers, table)
	return table
}

// AddIfClone is for those who keep the claims themselves, or need none. It stores only a claim that wants another.
func (ix *Index) AddIfClone(pvc *corev1.PersistentVolumeClaim) {
	if pvc.Spec.DataSource != nil || pvc.Spec.DataSourceRef != nil {
		ix.Claims.Add(pvc)
	}
}

// Alone is a claim and its namespace, with nothing else around it.
func (ix *Index) Alone(claim ownerref.Claim) ownerref.Usage {
	u := ownerref.Usage{Claim: claim, Workflows: map[types.UID]*ownerref.Workflow{}}
	if namespace := ix.Namespaces.Get("", claim.Namespace); namespace != nil {
		u.Namespace = *namespace
	}
	return u
}

// Around gathers all that bears on a claim. The claim itself need not be in the index.
func (ix *Index) Around(claim ownerref.Claim) ownerref.Usage {
	u := ix.Alone(claim)
	u.Pods = copies(ix.Pods.find(claim.Namespace, byClaim, claim.Name, EveryClaim))
	for _, table := range ix.consumers {
		u.Consumers = append(u.Consumers, copies(table.find(claim.Namespace, byClaim, claim.LookupKeys()...))...)
	}
	for _, clone := range ix.Claims.find(claim.Namespace, byClaim, claim.Name) {
		u.Consumers = append(u.Consumers, clone.AsClone())
	}
	for _, wf := range ix.Workflows.find(claim.Namespace, byClaim, claim.Name, EveryClaim) {
		u.Workflows[wf.UID] = wf
	}
	for _, uid := range relatedRuns(u) {
		if wf := ix.Run(claim.Namespace, uid); wf != nil {
			u.Workflows[uid] = wf
		}
	}
	return u
}

// relatedRuns lists, once each, the Workflows that own the claim, have owned it, or mount it.
func relatedRuns(u ownerref.Usage) []types.UID {
	runs := slices.Clone(u.Claim.FormerOwners())
	for _, run := range u.Related() {
		runs = append(runs, run.UID)
	}
	slices.Sort(runs)
	return slices.Compact(runs)
}

// Run finds a Workflow by its UID, or is nil.
func (ix *Index) Run(namespace string, uid types.UID) *ownerref.Workflow {
	if found := ix.Workflows.find(namespace, byRun, string(uid)); len(found) > 0 {
		return found[0]
	}
	return nil
}

// ClaimsNamed finds the claims that an object's list of claims means.
func (ix *Index) ClaimsNamed(namespace string, names ...string) []*ownerref.Claim {
	if slices.Contains(names, EveryClaim) {
		return slices.Collect(maps.Values(ix.Claims.In(namespace)))
	}
	claims := ix.Claims.find(namespace, byStem, names...)
	for _, name := range names {
		if claim := ix.Claims.Get(namespace, name); claim != nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

// ClaimsAround finds the claims that a Workflow owns, has owned, names or mounts.
func (ix *Index) ClaimsAround(namespace string, wf *ownerref.Workflow) []*ownerref.Claim {
	names := wf.Mentions()
	for _, claim := range ix.Claims.find(namespace, byRun, string(wf.UID)) {
		names = append(names, claim.Name)
	}
	// A pod can reach us before its Workflow does.
	for _, pod := range ix.Pods.find(namespace, byRun, string(wf.UID)) {
		names = append(names, pod.Claims...)
	}
	slices.Sort(names)
	return ix.ClaimsNamed(namespace, slices.Compact(names)...)
}

// StepsAskingFor lists the unfinished resource steps whose manifests name a claim.
func (ix *Index) StepsAskingFor(namespace, claim string) []ownerref.Pod {
	return copies(ix.Pods.find(namespace, byAsk, claim))
}
