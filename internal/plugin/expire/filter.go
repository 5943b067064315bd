package expire

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Filter narrows the claims that are taken without being named.
type Filter struct {
	// Excludes are globs for NAME or NAMESPACE/NAME.
	Excludes []string
	// Classes are storage classes. If there are none, any will do.
	Classes []string
	// matchedGlobs are the Excludes that have matched a claim so far.
	matchedGlobs []string
}

// Validate refuses a glob that could match nothing.
func (f *Filter) Validate() error {
	for _, glob := range f.Excludes {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("--exclude %q: %w", glob, err)
		}
	}
	return nil
}

// Allows reports whether a claim passes.
func (f *Filter) Allows(namespace, name, class string) bool {
	allowed := len(f.Classes) == 0 || slices.Contains(f.Classes, class)
	for _, glob := range f.Excludes {
		subject := name
		if strings.Contains(glob, "/") {
			subject = namespace + "/" + name
		}
		if matches, _ := path.Match(glob, subject); matches {
			allowed = false
			if !slices.Contains(f.matchedGlobs, glob) {
				f.matchedGlobs = append(f.matchedGlobs, glob)
			}
		}
	}
	return allowed
}

// Warnings name the globs that have matched nothing, since a typo in one exposes the claims that it was meant to spare.
func (f *Filter) Warnings() []string {
	var warnings []string
	for _, glob := range f.Excludes {
		if !slices.Contains(f.matchedGlobs, glob) {
			warnings = append(warnings, fmt.Sprintf("--exclude %q matches none of the claims that would be taken", glob))
		}
	}
	return warnings
}
