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

func TestPrices(t *testing.T) {
	for value, want := range map[string]string{
		"0.10": "map[*:0.1] <nil>", "Fast = 0.2 , 0.1": "map[*:0.1 fast:0.2] <nil>", "1,fast=2": "map[*:1 fast:2] <nil>",
		"0,10": "with a point", "fast=0,17": "with a point", "": "not a price", "fast=": "not a price", "NaN": "not a price", "$0.10": "not a price",
	} {
		p := prices{}
		err := p.Set(value)
		if got := fmt.Sprint(map[string]float64(p), " ", err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", value, got)
		}
	}
}

func TestTextCell(t *testing.T) {
	for text, want := range map[string]string{
		"train-x7k2p": "train-x7k2p", "0b7a3c52-data": "0b7a3c52-data", "marketing": "marketing", "": "",
		"=1+1": "'=1+1", "  @x": "'  @x", "-2": "'-2", "a;+1": "a;'+1", "\t=1": `"\t=1"`,
		"1e5": "'1e5", "2026-01-02": "'2026-01-02", "march-1": "'march-1", "true": "'true",
	} {
		if got := textCell(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
