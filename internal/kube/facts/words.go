package facts

import (
	"bytes"
	"maps"
	"regexp"
	"slices"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// nameSet collects the texts that could be a claim's name.
type nameSet map[string]bool

// byteSet is quicker than strings.Trim, and every byte of every spec is looked up.
type byteSet [256]bool

func setOf(members string) (set byteSet) {
	for _, c := range []byte(members) {
		set[c] = true
	}
	return set
}

// startOf is as much of a text's start as is in the set.
func (s *byteSet) startOf(text []byte) []byte {
	for i, c := range text {
		if !s[c] {
			return text[:i]
		}
	}
	return text
}

func (s *byteSet) holdsAll(text []byte) bool { return len(s.startOf(text)) == len(text) }

var (
	inAName   = setOf("abcdefghijklmnopqrstuvwxyz0123456789.-")
	inAWord   = setOf("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")
	inANumber = setOf("0123456789.-")
	notAtEnds = setOf(".-")
	// inAPath has the bytes that can be part of a word. A star stands for an expression that could not be filled in.
	inAPath = setOf("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-/*")
	// escapedSpaces follow a backslash in JSON's line ends and tabs.
	escapedSpaces = setOf("nrt")
)

func couldBeAName(text []byte) bool {
	return len(text) > 0 && len(text) <= maxName && !notAtEnds[text[0]] && !notAtEnds[text[len(text)-1]] && inAName.holdsAll(text)
}

func (s nameSet) isFull() bool { return len(s) >= maxValues }

// excess names the limit on words, if the set has reached it.
func (s nameSet) excess() string {
	if s.isFull() {
		return tooManyWords
	}
	return ""
}

func (s nameSet) add(text []byte) {
	if couldBeAName(text) && !s[string(text)] && !s.isFull() {
		s[string(text)] = true
	}
}

// addText takes a text that is a name, even a number, and the words of any other.
func (s nameSet) addText(text []byte) {
	if whole := bytes.TrimSpace(text); couldBeAName(whole) {
		s.add(whole)
	} else {
		s.addWords(text)
	}
}

// addWords finds names anywhere in a text. It leaves out numbers and dates, of which a run can print very many.
func (s nameSet) addWords(text []byte) {
	start := 0
	for end := 0; end <= len(text); end++ {
		if end < len(text) && inAPath[text[end]] {
			continue
		}
		if word := nameIn(text[start:end]); !inANumber.holdsAll(word) {
			s.add(word)
		}
		if end+1 < len(text) && isTwoByteSeparator(text[end], text[end+1]) {
			end++
		}
		start = end + 1
	}
	if bytes.IndexByte(text, '/') >= 0 {
		s.addClaimPaths(text)
	}
}

// isTwoByteSeparator is true of JSON's \n, and of the :- in a shell's ${CLAIM:-data}. Their second byte would otherwise stick to the next word.
func isTwoByteSeparator(first, second byte) bool {
	return first == '\\' && escapedSpaces[second] || first == ':' && second == '-'
}

// nameIn takes the full stop of a sentence off a word, and the namespace off NAMESPACE/NAME.
func nameIn(word []byte) []byte {
	word = bytes.TrimRight(word, ".")
	if namespace, name, found := bytes.Cut(word, []byte("/")); found && couldBeAName(namespace) {
		return name
	}
	return word
}

// claimPrefixes are how KServe and Kubeflow Trainer name a claim, and how kubectl does.
var claimPrefixes = []string{"pvc://", "pvc/", "persistentvolumeclaim/", "persistentvolumeclaims/"}

func (s nameSet) addClaimPaths(text []byte) {
	for _, prefix := range claimPrefixes {
		_, rest, found := bytes.Cut(text, []byte(prefix))
		for found {
			s.add(nameIn(inAWord.startOf(rest)))
			_, rest, found = bytes.Cut(rest, []byte(prefix))
		}
	}
}

// wordWithExpression is a word that Argo will fill in, such as {{workflow.name}}-data.
var wordWithExpression = regexp.MustCompile(`[\w.-]*(?:\{\{[^{}]*\}\}[\w.-]*)+`)

// wordsToFillIn lists the words of a text that hold Argo's expressions.
func wordsToFillIn(text []byte) []string {
	if !bytes.Contains(text, []byte("{{")) {
		return nil
	}
	return wordWithExpression.FindAllString(string(text), -1)
}

func (s nameSet) sorted() []string { return slices.Sorted(maps.Keys(s)) }

func (s nameSet) words() ownerref.Words { return ownerref.WordsOf(slices.Collect(maps.Keys(s))...) }
