package plugin

import (
	"fmt"
	"strings"
	"testing"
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
