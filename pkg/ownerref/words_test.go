package ownerref

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWordsOf_KeepsEachNameOnceAndInOrder(t *testing.T) {
	if got := WordsOf("b", "", "a *", "a-1", "b", "a").List(); !slices.Equal(got, []string{"a", "a-1", "b"}) {
		t.Errorf("got %q", got)
	}
	if none := WordsOf(); none.List() != nil || none.Has("") {
		t.Errorf("an empty set holds %q", none.List())
	}
}

func TestWordsHas_AgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	// With so few letters, many words are prefixes or suffixes of others. A tab sorts before the space.
	const letters = "ab-\t"
	draw := func() string {
		word := make([]byte, 1+random.IntN(4))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		return string(word)
	}
	for size := range 100 {
		var texts []string
		for range size {
			texts = append(texts, draw())
		}
		words := WordsOf(texts...)
		for _, word := range append(texts, "", draw(), draw(), draw(), draw(), draw()+" "+draw()) {
			if want := slices.Contains(texts, word); words.Has(word) != want {
				t.Fatalf("%q has %q: want %t", words, word, want)
			}
		}
	}
}
