package jsonsize

import "testing"

func TestValues(t *testing.T) {
	for document, want := range map[string]int{
		`7`: 0, `[1,2,3]`: 3, `{"a":[{},{}],"b":1}`: 6, `["a,[{"]`: 1, `["\",",","]`: 2, `["\\",1]`: 2, `"\`: 0,
	} {
		if got := Values([]byte(document)); got != want {
			t.Errorf("Values(%s) = %d, want %d", document, got, want)
		}
	}
}
