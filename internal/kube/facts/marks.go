package facts

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// marks finds the claims that were mounted by a step that says keep. Its pod says so too, but podGC may remove that first.
func (g *graph) marks() []ownerref.Mark {
	marked := map[string][]*argo.Template{}
	for _, t := range g.templates {
		if (t.PodSpecPatch != "" || len(t.Mounts()) > 0) && (g.policyOf(t).Spares() || hasComputedKey(t.Metadata)) {
			marked[t.Name] = append(marked[t.Name], t)
		}
	}
	if len(marked) == 0 {
		return nil
	}

	found := map[string]ownerref.Setting{}
	var strictest ownerref.Setting
	visit := func(t *argo.Template, node argo.Node) {
		policy := g.policyAt(t, node)
		if !policy.Spares() {
			return
		}
		strictest = ownerref.Strictest(strictest, policy)
		for _, claim := range g.mountedAt(t, node) {
			found[claim] = ownerref.Strictest(found[claim], policy)
		}
	}
	nodes, readable := g.wf.Nodes()
	for _, node := range nodes {
		for _, t := range marked[node.Template()] {
			if node.Type != wfv1.NodeTypePod || !g.spend(1) {
				break
			}
			visit(t, node)
		}
	}
	// Without a usable record, any of these steps may have run.
	if !readable || !g.spend(0) {
		for _, t := range slices.Concat(slices.Collect(maps.Values(marked))...) {
			visit(t, argo.Node{})
		}
	}
	if strictest.Set && (len(found) > maxMarks || !g.spend(0)) {
		g.excess = fmt.Sprintf("%d claims mounted by steps that say keep, or the work of finding them", maxMarks)
		return []ownerref.Mark{{Claim: ownerref.OtherPlaceholder, Policy: strictest}}
	}
	var marks []ownerref.Mark
	for _, claim := range slices.Sorted(maps.Keys(found)) {
		marks = append(marks, ownerref.Mark{Claim: claim, Policy: found[claim]})
	}
	return marks
}

// hasComputedKey spots how KFP v2 passes a task's pod metadata: as parameters, keys and all.
func hasComputedKey(metadata wfv1.Metadata) bool {
	for _, entries := range []map[string]string{metadata.Labels, metadata.Annotations} {
		for key := range entries {
			if strings.Contains(key, "{{") {
				return true
			}
		}
	}
	return false
}

// policyAt is the policy of the pod that ran a node, or any that the template's callers could give it.
func (g *graph) policyAt(t *argo.Template, node argo.Node) ownerref.Setting {
	policy := ownerref.Strictest(g.podPolicy, g.inherited[t.Name])
	for _, entries := range []map[string]string{t.Metadata.Labels, t.Metadata.Annotations} {
		for key, value := range entries {
			for _, key := range g.patterns(t, g.atNode(node, key)) {
				for _, value := range g.patterns(t, g.atNode(node, value)) {
					if g.spend(1) {
						policy = ownerref.Strictest(policy, stepSettings(wfv1.Metadata{Annotations: map[string]string{key: value}}).Policy)
					}
				}
			}
		}
	}
	if !g.spend(0) {
		return ownerref.Strictest(policy, stepSettings(t.Metadata).Policy)
	}
	return policy
}

// mountedAt lists the claims that a node's pod mounted, as patterns.
func (g *graph) mountedAt(t *argo.Template, node argo.Node) []string {
	var claims []string
	add := func(volume argo.Volume) {
		if volume.Claim != nil {
			for _, pattern := range g.patterns(t, g.atNode(node, volume.Claim.Name)) {
				claims = append(claims, g.resolve(pattern))
			}
		}
	}
	for _, name := range t.Mounts() {
		for _, volumes := range [][]argo.Volume{t.Volumes, g.wf.Spec.Volumes, g.wf.Status.StoredSpec.Volumes} {
			if !g.spend(1 + len(volumes)) {
				return unknownText
			}
			for _, volume := range volumes {
				if volume.Name == name {
					add(volume)
				}
			}
		}
	}
	patch := g.atNode(node, t.PodSpecPatch)
	switch parsed, err := argo.Parse[argo.PodSpecPatch]([]byte(patch)); {
	case !g.spend(len(patch) / 64):
		return unknownText
	case err == nil:
		for _, volume := range parsed.Volumes {
			add(volume)
		}
	// The patch is YAML, or is a parameter of which there is no record.
	case strings.Contains(patch, "claimName") || expression.FindString(patch) == strings.TrimSpace(patch) && patch != "":
		return unknownText
	}
	return claims
}
