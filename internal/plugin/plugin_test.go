package plugin

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/scene"
)

func TestSelection(t *testing.T) {
	for name, row := range map[string]struct {
		flags selection
		args  []string
		want  string
	}{
		"names, once each":      {args: []string{"a", "PVC/a", "persistentvolumeclaim/b"}, want: "[a b] <nil>"},
		"a selector is enough":  {flags: selection{labelSelector: "team=vision"}, want: "[] <nil>"},
		"nothing":               {want: "or give --all"},
		"names and --all":       {flags: selection{all: true}, args: []string{"a"}, want: "cannot be named together"},
		"a namespace as prefix": {args: []string{"team/a"}, want: "give the namespace with -n"},
		"an empty name":         {args: []string{""}, want: "is not a claim"},
	} {
		t.Run(name, func(t *testing.T) {
			err := row.flags.parse(row.args)
			if got := fmt.Sprint(row.flags.names, err); !strings.Contains(got, row.want) {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestKeepOne(t *testing.T) {
	for name, row := range map[string]struct {
		change func(*scene.Scene)
		want   string
	}{
		"tethered":         {func(s *scene.Scene) { s.Record("tethered") }, "kept <nil>"},
		"Argo's own owner": {func(s *scene.Scene) { s.Claim.OwnerReferences = fixture.StepPod(s.Workflow).OwnerReferences }, "will still be deleted with Workflow run-x7k2p"},
		"absent":           {func(s *scene.Scene) { s.Claim.Name = "other" }, "has no claim"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			key := types.NamespacedName{Namespace: "team", Name: s.Claim.Name}
			row.change(s)
			kube, _ := s.Fake()
			outcome, err := new(keeper).keepOne(t.Context(), client.Client{Kube: kube}, key)
			if got := fmt.Sprint(outcome, " ", err); !strings.Contains(got, row.want) {
				t.Errorf("got %s", got)
			}
		})
	}
}
