package claimlist

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// This file tells the cells that we wrote from those that a person has typed over. What they typed may mean "keep".

// objection is looked for where any text is allowed.
var objection = regexp.MustCompile(`(?i)\b(keep|kept|retain|save|need(s|ed)?|in use|never|not before|do ?n[o'’]?t)\b`)

// generatedName is a run's name or ID, which is no objection even if it is save-model-x7k2p. It has a digit, or Kubernetes' random suffix.
var generatedName = regexp.MustCompile(`[\w-]*(\d|-[bcdfghjklmnpqrstvwxz]{5})[\w-]*`)

// couldBeOurs allows for what a spreadsheet does to a cell. It is false for a column that we do not write.
func couldBeOurs(heading, cell, claim string) bool {
	switch heading {
	case "namespace", "name", "uid", "protection", "storageclass":
		// These are compared with the claim.
		return true
	case "bytes", "monthlycost", "podcount", "created", "expires", "wouldexpire":
		return isAFigure(cell)
	case "retain":
		return isTrue(cell) || slices.Contains(wordsForFalse, cell)
	case "pattern":
		matches, _ := path.Match(cell, claim)
		return matches
	case "grounds":
		return inventory.AreGrounds(cell)
	case "state":
		return slices.Contains(lifetime.All(), lifetime.State(cell))
	case "reason":
		return ownerref.Reason(cell).Describe().Stage != 0
	case "runs", "runid", "runname":
		return !objection.MatchString(generatedName.ReplaceAllString(cell, ""))
	default:
		return false
	}
}

// isAFigure is true of a number or a date, however a spreadsheet writes it.
func isAFigure(cell string) bool {
	rest := wordsInFigures.ReplaceAllString(cell, "0")
	return strings.ContainsFunc(cell, unicode.IsDigit) && !strings.ContainsFunc(rest, unicode.IsLetter)
}

// wordsInFigures are the letters of a date or a number, as in 2030-01-02T03:04:05Z, 2 Jan 2030 3:04 PM or 1.07E+09.
var wordsInFigures = regexp.MustCompile(`[0-9] ?([tze]|[ap]m|utc)|\b(` + months + `)\b`)

const months = `jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?`

// A spreadsheet saves a truth value in its own language.
var (
	wordsForTrue  = []string{"true", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}
	wordsForFalse = []string{"false", "0", "falsch", "faux", "falso", "onwaar"}
)

func isTrue(cell string) bool { return slices.Contains(wordsForTrue, cell) }
