package ownerref

import (
	"slices"
	"sort"
	"strings"
)

// Words is a set of words that could be claim names. It is one string, sorted and with spaces
// between the words, since a slice would take more memory than the words themselves.
type Words string

// WordsOf leaves out a text that is empty or has a space, since no claim can have such a name.
func WordsOf(texts ...string) Words {
	isNoWord := func(text string) bool { return text == "" || strings.Contains(text, " ") }
	words := slices.DeleteFunc(slices.Clone(texts), isNoWord)
	slices.Sort(words)
	return Words(strings.Join(slices.Compact(words), " "))
}

// List gives the words in order.
func (w Words) List() []string {
	if w == "" {
		return nil
	}
	return strings.Split(string(w), " ")
}

// Has reports whether a word is in the set, by binary search.
func (w Words) Has(word string) bool {
	_, found := sort.Find(len(w), func(i int) int { return strings.Compare(word, w.wordAt(i)) })
	return found
}

// wordAt is the word that a byte belongs to. A space belongs to the word before it.
func (w Words) wordAt(i int) string {
	start := strings.LastIndexByte(string(w[:i]), ' ') + 1
	word, _, _ := strings.Cut(string(w[start:]), " ")
	return word
}
