package custom

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile("../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func tableResources() []string {
	var resources []string
	for _, kind := range Kinds {
		resources = append(resources, kind.GroupResource().String())
	}
	return slices.Sorted(slices.Values(resources))
}

func TestManifests_GrantTheReadingOfEachKindAndOfNoOther(t *testing.T) {
	otherGroups := []string{"", "apps", "batch", "argoproj.io", "coordination.k8s.io"}
	var granted []string
	for document := range strings.SplitSeq(readFile(t, "deploy/rbac/server.yaml"), "\n---\n") {
		var role rbacv1.ClusterRole
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		for _, rule := range role.Rules {
			if slices.Contains(otherGroups, rule.APIGroups[0]) {
				continue
			}
			if role.Kind != "ClusterRole" || len(rule.APIGroups) > 1 || !slices.Equal(rule.Verbs, []string{"get", "list", "watch"}) {
				t.Errorf("the %s has the rule %+v", role.Kind, rule)
			}
			for _, resource := range rule.Resources {
				granted = append(granted, resource+"."+rule.APIGroups[0])
			}
		}
	}
	slices.Sort(granted)
	if diff := cmp.Diff(tableResources(), granted); diff != "" {
		t.Errorf("(-table +deploy/rbac/server.yaml):\n%s", diff)
	}
}

func TestManual_ListsEachKindAsAServiceOrAJob(t *testing.T) {
	var want []string
	for _, kind := range Kinds {
		role := "job"
		if kind.Finished == nil {
			role = "service"
		}
		want = append(want, strings.Join([]string{kind.Name, "`" + kind.GroupResource().String() + "`", role}, " | "))
	}
	_, section, _ := strings.Cut(readFile(t, "docs/reference.md"), "### Custom resources")
	section, _, _ = strings.Cut(section, "\n#")
	var got []string
	for line := range strings.Lines(section) {
		if cells := strings.Split(strings.TrimPrefix(line, "| "), " | "); len(cells) > 3 && strings.HasPrefix(cells[1], "`") {
			got = append(got, strings.Join(cells[:3], " | "))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-table +docs/reference.md):\n%s", diff)
	}
}

// The end-to-end tests go by the fixtures, so this makes them cover every row.
func TestFixtures_HaveEachKind(t *testing.T) {
	var got []string
	for _, kind := range fixture.CustomKinds {
		got = append(got, kind.Resource())
	}
	slices.Sort(got)
	if diff := cmp.Diff(tableResources(), got); diff != "" {
		t.Errorf("(-table +fixtures):\n%s", diff)
	}
}
