package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/price"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// These flags ignore letter case and surrounding space. They refuse an empty value, so that an unset shell variable does not widen a command.

// period is a length of time, written as for keep-for. Its text is empty if the flag was not given.
type period struct {
	text   string
	length time.Duration
}

func (p *period) String() string { return p.text }

func (*period) Type() string { return "time" }

func (p *period) Set(value string) (err error) {
	p.length, err = ownerref.ParseDuration(value)
	switch {
	case errors.As(err, &ownerref.AmbiguousError{}):
		return fmt.Errorf("it %w", err)
	case err != nil:
		return errors.New("it takes a length of time such as 90m, 72h, 7d or 2w, in whole numbers and with the largest unit first")
	}
	// Without spaces, it can go into a label or a printed command.
	p.text = strings.ToLower(strings.Join(strings.Fields(value), ""))
	return nil
}

// hasPassedSince is always true for no time at all, even if the API server's clock is ahead of ours.
func (p *period) hasPassedSince(t time.Time) bool { return p.length == 0 || time.Since(t) >= p.length }

// choice is one of some words.
type choice struct {
	value string
	words []string
}

func addChoiceFlag(cmd *cobra.Command, name, shorthand, usage, initial string, words ...string) *choice {
	c := &choice{value: initial, words: words}
	cmd.Flags().VarP(c, name, shorthand, usage+" "+strings.Join(words, ", "))
	complete(cmd, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) String() string { return c.value }

func (*choice) Type() string { return "word" }

func (c *choice) Set(value string) error {
	if c.value = strings.ToLower(strings.TrimSpace(value)); !slices.Contains(c.words, c.value) {
		return fmt.Errorf("%q is not one of %s", value, strings.Join(c.words, ", "))
	}
	return nil
}

// choices are several of some words, with commas between.
type choices struct{ values, words []string }

func addChoicesFlag[W ~string](cmd *cobra.Command, name, usage string, words []W) *choices {
	c := &choices{}
	for _, word := range words {
		c.words = append(c.words, string(word))
	}
	cmd.Flags().Var(c, name, usage+" "+strings.Join(c.words, ", "))
	complete(cmd, name, cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choices) String() string { return strings.Join(c.values, ",") }

func (*choices) Type() string { return "words" }

func (c *choices) Set(value string) error {
	for word := range strings.SplitSeq(value, ",") {
		one := choice{words: c.words}
		if err := one.Set(word); err != nil {
			return err
		}
		c.values = append(c.values, one.value)
	}
	return nil
}

func (c *choices) given() bool { return len(c.values) > 0 }

// allow is true for every word if the flag was not given.
func (c *choices) allow(word string) bool { return !c.given() || slices.Contains(c.values, word) }

// words are any words, with commas between. The flag may be repeated.
type words []string

func (w *words) String() string { return strings.Join(*w, ",") }

func (*words) Type() string { return "words" }

func (w *words) Set(value string) error {
	for word := range strings.SplitSeq(value, ",") {
		word = strings.ToLower(strings.TrimSpace(word))
		if word == "" {
			return errors.New("it takes no empty value")
		}
		*w = append(*w, word)
	}
	return nil
}

// runFlag is the value of --run.
type runFlag string

func (r *runFlag) String() string { return string(*r) }

func (*runFlag) Type() string { return "name" }

func (r *runFlag) Set(value string) error {
	*r = runFlag(workflowName(strings.TrimSpace(value)))
	if *r == "" {
		return errors.New("--run takes a run's name or ID, or its Workflow's name")
	}
	return nil
}

// note is the value of --note. It may be empty, and keeps its letter case.
type note string

func addNoteFlag(cmd *cobra.Command, n *note) {
	cmd.Flags().Var(n, "note", "why, or whom to ask; explain and the claim's Events show it with your name")
}

func (n *note) String() string { return string(*n) }

func (*note) Type() string { return "text" }

func (n *note) Set(value string) error {
	*n = note(strings.TrimSpace(value))
	if utf8.RuneCountInString(string(*n)) > lifetime.LongestNote {
		return fmt.Errorf("it takes at most %d characters", lifetime.LongestNote)
	}
	return nil
}

func addPriceFlag(cmd *cobra.Command, prices price.List) {
	cmd.Flags().Var(prices, "price-per-gib", "what one GiB costs a month, in any currency: PRICE, CLASS=PRICE, or several with commas between")
}
