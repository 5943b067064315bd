package facts

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// nameSet collects the texts that could be a claim's name.
type nameSet map[string]bool

func couldBeAName(text string) bool {
	if text == "" || len(text) > maxName || strings.Trim(text, ".-") != text {
		return false
	}
	return strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789.-") == ""
}

func (s nameSet) isFull() bool { return len(s) >= maxValues }

func (s nameSet) add(text string) {
	if couldBeAName(text) && !s[text] && !s.isFull() {
		// A copy, or the set would keep each step's whole output in memory.
		s[strings.Clone(text)] = true
	}
}

// escapedSpaces are line ends and tabs as JSON writes them. Their letter would otherwise stick to the next word.
var escapedSpaces = strings.NewReplacer(`\n`, " ", `\r`, " ", `\t`, " ")

// separatesWords is true of the punctuation of lists and dicts, in JSON, YAML or Python, and of "--flag=value".
func separatesWords(r rune) bool {
	switch r {
	case ' ', '\t', '\r', '\n', '"', '\'', '\\', '[', ']', '{', '}', ',', ':', '=':
		return true
	default:
		return false
	}
}

// addWords finds names anywhere in a value. It leaves out numbers and dates, of which a run can print very many.
func (s nameSet) addWords(value string) {
	for word := range strings.FieldsFuncSeq(escapedSpaces.Replace(value), separatesWords) {
		if strings.Trim(word, "0123456789.-") != "" {
			s.add(word)
		}
	}
	s.addAll(matches(claimURI, value))
}

// nameOrExpression may hold Argo's {{…}}, for the caller to fill in.
const nameOrExpression = `((?:[\w.-]|\{\{[^{}]*\}\})+)`

var (
	// claimURI is how KServe and Kubeflow Trainer name a claim.
	claimURI = regexp.MustCompile(`pvc://` + nameOrExpression)
	// claimField also matches inside a string that holds JSON or YAML, and Spark's keys that end in ".claimName".
	claimField = regexp.MustCompile(`claimName[\\"' ]*[:=][\\"' ]*` + nameOrExpression)
)

// mountsIn lists the claims that a manifest mounts, or a part of one.
func mountsIn(manifest string) []string {
	return slices.Concat(matches(claimField, manifest), matches(claimURI, manifest))
}

func matches(pattern *regexp.Regexp, text string) []string {
	var names []string
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

func (s nameSet) addAll(texts []string) {
	for _, text := range texts {
		s.add(text)
	}
}

// sorted copies the names into one string, which takes less memory than a string for each.
func (s nameSet) sorted() []string {
	if len(s) == 0 {
		return nil
	}
	return strings.Split(strings.Join(slices.Sorted(maps.Keys(s)), " "), " ")
}
