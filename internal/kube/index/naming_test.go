package index

import (
	"fmt"
	"testing"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func TestNaming_FindsExactlyTheFactsWithThatName(t *testing.T) {
	table := New().AddConsumerKind()
	sizes := map[string]int{"few": 3, "many": mostNames, "wordy": mostNames + 1}
	for name, size := range sizes {
		var claims []string
		for i := range size {
			claims = append(claims, fmt.Sprint(name, "-", i))
		}
		table.Put("team", name, &ownerref.Consumer{Identity: ownerref.Identity{Name: name}, Claims: ownerref.WordsOf(claims...)})
	}

	for name, size := range sizes {
		// Thousands of other names share buckets with these.
		for i := range 2 * size {
			claim := fmt.Sprint(name, "-", i)
			found := table.naming("team", claim)
			isFound := len(found) == 1 && found[0].Name == name
			if isFound != (i < size) || len(found) > 1 {
				t.Fatalf("%s is named by %d facts", claim, len(found))
			}
		}
		table.Put("team", name, nil)
		if found := table.naming("team", name+"-0"); len(found) > 0 {
			t.Errorf("%s is still found after its removal", name)
		}
	}
}
