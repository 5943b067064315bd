package proc

import "testing"

func TestFreeAddress_GivesNoAddressTwice(t *testing.T) {
	given := map[string]bool{}
	for range 1000 {
		address, err := FreeAddress()
		if err != nil {
			t.Fatal(err)
		}
		if given[address] {
			t.Fatalf("%s was given twice", address)
		}
		given[address] = true
	}
}
