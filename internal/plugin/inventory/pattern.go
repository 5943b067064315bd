package inventory

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var (
	// These look generated, having no vowels, but are words: mssql, https, gpt2l, ckpts, ftpdb.
	wordPart = regexp.MustCompile(`sql|ttp|ftp|nfs|gpt|kpt|db$`)
	// A CronWorkflow names its runs by the time, and a ScheduledWorkflow by a count and a hash.
	scheduledPart = regexp.MustCompile(`^[0-9]{9,10}$`)
	// People number their words, as in jsmt2.
	numberedWord = regexp.MustCompile(`^[a-z]+[0-9]+$`)
	// A StatefulSet's claims end in an ordinal, and outlive it by design.
	ordinal = regexp.MustCompile(`-[0-9]{1,4}$`)
)

const digits = "0123456789"

// pattern is a name without the parts that differ from run to run. For train-x7k2p-data, text is
// "train-*-data" and drawn is "x7k2p". If no part looks generated, drawn is empty.
type pattern struct{ text, drawn string }

// convincing is the weight, alone or from two claims together, that shows a pattern to be a pipeline's.
const convincing = 2

// weight is how unlikely it is that a person typed the drawn part: 0 for jsmth, 1 for jsmt2, and 2 for x7k2p.
func (p pattern) weight() int {
	switch {
	case !strings.ContainsAny(p.drawn, digits):
		return 0
	case numberedWord.MatchString(p.drawn):
		return 1
	default:
		return convincing
	}
}

func patternOfRun(name string) pattern { return patternOf(name, 0) }

// patternOfClaim leaves the last word alone, since a step adds its own after the run's name.
func patternOfClaim(name string) pattern {
	if ordinal.MatchString(name) {
		return pattern{}
	}
	return patternOf(name, 1)
}

func patternOf(name string, fixedAtEnd int) pattern {
	const uuidWords, uuidLength = 5, 36
	words := strings.Split(name, "-")
	var text, drawn []string
	for i := 0; i < len(words); i++ {
		word := words[i]
		switch five := strings.Join(words[i:min(len(words), i+uuidWords)], "-"); {
		case len(five) == uuidLength && ownerref.HoldsUUID(five):
			word, drawn, i = "*", append(drawn, five), i+uuidWords-1
		// The first word is the pipeline's own.
		case i == 0 || i >= len(words)-fixedAtEnd:
		case ownerref.GeneratedFrom("-"+word, "-") && !wordPart.MatchString(word), scheduledPart.MatchString(word):
			word, drawn = "*", append(drawn, word)
		case strings.Trim(word, digits) == "":
			word = "*"
		}
		text = append(text, word)
	}
	return pattern{strings.Join(text, "-"), strings.Join(drawn, " and ")}
}

// patterns holds a few examples of each pattern in one namespace, by its text.
type patterns struct {
	claims map[string][]example
	// runs are Workflows that are themselves so named, and makers those that make claims so named.
	runs, makers map[string]string
}

type example struct {
	pattern
	name string
}

func newPatterns() patterns {
	return patterns{claims: map[string][]example{}, runs: map[string]string{}, makers: map[string]string{}}
}

// addClaim keeps enough examples that every claim can find one other than itself.
func (p patterns) addClaim(name string) {
	added := example{patternOfClaim(name), name}
	alike := 0
	for _, e := range p.claims[added.text] {
		if e.drawn == added.drawn {
			return
		} else if e.weight() == added.weight() {
			alike++
		}
	}
	if added.drawn != "" && alike < 2 {
		p.claims[added.text] = append(p.claims[added.text], added)
	}
}

func (p patterns) addRun(run *Run) {
	if name := patternOfRun(run.Name); name.drawn != "" && (run.NameGenerated || name.weight() == convincing) {
		p.runs[name.text] = run.Name
	}
	for _, t := range run.Templates {
		// A fixed name that only looks generated is no pattern.
		if resolved := run.Resolve(t.Claim.Name); resolved != t.Claim.Name {
			p.makers[patternOfClaim(resolved).text] = run.Name
		}
	}
}

// addDrivers adds the names that KFP v2's CreatePVC draws: a UUID and a suffix.
func (p patterns) addDrivers(steps []ownerref.Pod) {
	for _, pod := range steps {
		if pod.Step.RandomName && pod.Step.Attempt != nil {
			p.makers["*"+pod.Step.Attempt.Suffix] = pod.Workflow.Name
		}
	}
}

// support names something else that fits a claim's pattern, which shows that a pipeline makes such names. It is empty if nothing does.
func (p patterns) support(claim pattern) string {
	if run := p.makers[claim.text]; run != "" {
		return "Workflow " + run + " names its claims that way"
	}
	others := p.claims[claim.text]
	if i := slices.IndexFunc(others, func(e example) bool { return e.drawn != claim.drawn && e.weight()+claim.weight() >= convincing }); i >= 0 {
		return "claim " + others[i].name + " fits it too"
	}
	for i, c := range claim.text {
		if run := p.runs[claim.text[:i+1]]; c == '*' && run != "" && claim.weight() > 0 {
			return "Workflow " + run + " fits " + claim.text[:i+1]
		}
	}
	return ""
}
