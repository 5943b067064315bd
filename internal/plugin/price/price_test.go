package price

import (
	"fmt"
	"strings"
	"testing"
)

func TestSet(t *testing.T) {
	for value, want := range map[string]string{
		"0.10": "map[*:0.1] <nil>", "Fast = 0.2 , 0.1": "map[*:0.1 fast:0.2] <nil>", "1,fast=2": "map[*:1 fast:2] <nil>",
		"0,10": "with a point", "fast=0,17": "with a point", "": "not a price", "fast=": "not a price", "NaN": "not a price", "$0.10": "not a price",
	} {
		p := List{}
		err := p.Set(value)
		if got := fmt.Sprint(map[string]float64(p), " ", err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", value, got)
		}
	}
}
