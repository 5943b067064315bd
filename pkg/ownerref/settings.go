package ownerref

import (
	"fmt"
	"slices"
	"strings"
)

// Setting is a label or annotation as its author typed it.
type Setting struct {
	Value string
	Set   bool
}

// Is reports whether the setting says value, ignoring case and surrounding space.
func (s Setting) Is(value string) bool {
	return s.Set && strings.EqualFold(strings.TrimSpace(s.Value), value)
}

func (s Setting) isNoneOf(values ...string) bool {
	return s.Set && !slices.ContainsFunc(values, s.Is)
}

// quoted is safe in an HTTP warning, which must be short and free of control characters.
func (s Setting) quoted() string {
	return fmt.Sprintf("%+.20q", s.Value)
}

// Values of PolicyAnnotation and OnFailureAnnotation.
const (
	Keep    = "keep"
	Tether  = "tether"
	Collect = "collect"
)

// Mode is what a namespace asks of admission.
type Mode string

// Values of ModeLabel.
const (
	ModeOff     Mode = "off"
	ModeAudit   Mode = "audit"
	ModeEnforce Mode = "enforce"
)

// Namespace holds a namespace's settings.
type Namespace struct {
	Label     Setting
	OnFailure Setting
}

// Mode reads an unknown value as audit: its author wanted something, but may not have wanted deletion.
func (n Namespace) Mode() Mode {
	switch {
	case !n.Label.Set || n.Label.Is(string(ModeOff)):
		return ModeOff
	case n.Label.Is(string(ModeEnforce)):
		return ModeEnforce
	default:
		return ModeAudit
	}
}

// KeepsFailedRuns reads an unknown value as keep, the side that loses nothing.
func (n Namespace) KeepsFailedRuns() bool {
	return n.OnFailure.isNoneOf(Collect)
}

// Warnings names each setting that has a value we do not know.
func (n Namespace) Warnings() []string {
	var warnings []string
	if n.Label.isNoneOf(string(ModeEnforce), string(ModeAudit), string(ModeOff)) {
		warnings = append(warnings, fmt.Sprintf("namespace label %s=%s acts as audit; valid values are enforce, audit and off", ModeLabel, n.Label.quoted()))
	}
	if n.OnFailure.isNoneOf(Keep, Collect) {
		warnings = append(warnings, fmt.Sprintf("namespace annotation %s=%s acts as keep; valid values are keep and collect", OnFailureAnnotation, n.OnFailure.quoted()))
	}
	return warnings
}

// policies are the PolicyAnnotation settings that bear on one claim.
type policies []Setting

func (p policies) say(value string) bool {
	return slices.ContainsFunc(p, func(s Setting) bool { return s.Is(value) })
}

func (p policies) invalid() []string {
	var warnings []string
	for _, s := range p {
		if s.isNoneOf(Keep, Tether) {
			warnings = append(warnings, fmt.Sprintf("annotation %s=%s leaves the claim unowned; valid values are keep and tether", PolicyAnnotation, s.quoted()))
		}
	}
	return warnings
}
