// Package display formats values for a terminal.
package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/mitchellh/go-wordwrap"
)

// Width is how many columns tables and paragraphs keep to.
const Width = 100

// Wrap breaks a paragraph into lines, and indents all but the first.
func Wrap(text, indent string) string {
	return strings.ReplaceAll(wordwrap.WrapString(text, uint(Width-len(indent))), "\n", "\n"+indent)
}

// Text makes a tenant's text safe to print, by quoting any that could move the cursor or break a table.
func Text(s string) string {
	const longest = 253
	if len(s) > longest {
		s = strings.ToValidUTF8(s[:longest], "") + "…"
	}
	if strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.QuoteToASCII(s)
	}
	return s
}

// Sentence is Text for what may be longer than a name.
func Sentence(s string) string {
	const longest = 2048
	words := strings.Fields(strings.ToValidUTF8(s[:min(len(s), longest)], ""))
	for i, word := range words {
		words[i] = Text(word)
	}
	return strings.Join(words, " ")
}

// Size writes bytes in Kubernetes' binary units, to one decimal.
func Size(bytes float64) string {
	unit := ""
	for _, next := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
		if bytes < 1024 {
			break
		}
		bytes, unit = bytes/1024, next
	}
	return strconv.FormatFloat(math.Round(bytes*10)/10, 'f', -1, 64) + unit
}

// Time writes a time to the minute.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

// Count writes "1 claim" or "2 claims".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Some lists the first few names and counts the rest.
func Some(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
