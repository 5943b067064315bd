package facts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// names lists what a Workflow, WorkflowTemplate or CronWorkflow names in a volume or as a parameter's value.
// Nothing shows which values are meant as claims, so each that could be a claim's name counts.
func (g *graph) names() []string {
	found := sets.New[string]()
	add := func(t *argo.Template, text string) {
		if len(text) > maxPatternBytes || found.Len() > maxValues {
			return
		}
		values := []string{text}
		if strings.Contains(text, "{{") {
			values = g.patterns(t, text)
		}
		for _, value := range values {
			if name := strings.TrimSpace(g.resolve(value)); couldBeAName(name) {
				found.Insert(strings.Clone(name))
			}
		}
	}
	addVolumes := func(t *argo.Template, volumes []argo.Volume) {
		for _, volume := range volumes {
			if volume.Claim != nil {
				add(t, volume.Claim.Name)
			}
		}
	}
	addValues := func(t *argo.Template, parameters argo.Parameters) {
		for _, p := range parameters.Parameters {
			if value := cmp.Or(p.Value, p.Default); value != nil {
				for _, text := range append(kfpValues(p.Name, *value), *value) {
					add(t, text)
				}
			}
		}
	}
	for _, spec := range []*argo.Spec{&g.wf.Spec, &g.wf.Status.StoredSpec} {
		addVolumes(nil, spec.Volumes)
		addValues(nil, spec.Arguments)
	}
	for _, t := range g.templates {
		addVolumes(t, t.Volumes)
		addValues(nil, t.Inputs)
		for _, call := range t.Calls() {
			addValues(t, call.Arguments)
		}
	}
	if found.Len() > maxValues || g.wf.TooDense {
		g.excess = fmt.Sprintf("%d values that could name a claim", maxValues)
		return []string{ownerref.OtherPlaceholder}
	}
	return slices.Sorted(maps.Keys(found))
}

func couldBeAName(text string) bool {
	return text != "" && len(text) <= maxName && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789.-") == "" && !strings.HasSuffix(text, "-")
}

// kfpValues unpacks the two Argo parameters in which KFP v2 passes a pipeline's own parameters, and a task's mounts.
func kfpValues(parameter, value string) []string {
	if parameter != "runtime-config" && !strings.HasPrefix(parameter, "kubernetes-") {
		return nil
	}
	var config struct {
		Values map[string]string `json:"parameterValues"`
		Mounts []struct {
			Constant string       `json:"constant"`
			Name     *driverInput `json:"pvcNameParameter"`
		} `json:"pvcMount"`
	}
	// A value that is not a string is an error, and the rest is decoded all the same.
	_ = json.Unmarshal([]byte(value), &config)
	values := slices.Collect(maps.Values(config.Values))
	for _, mount := range config.Mounts {
		values = append(values, mount.Constant, mount.Name.constant())
	}
	return values
}
