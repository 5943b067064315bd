package ownerref

import "cmp"

// Retention is keep-for and keep-failed-for as one object gives them. Each is empty where it is not set.
type Retention struct {
	For, FailedFor string
	// WrongKey is a key about time that is mistyped, or in the wrong place.
	WrongKey string
}

// IsSet reports whether the object says anything about time, validly or not.
func (r Retention) IsSet() bool { return r != Retention{} }

// Longer combines the settings of two objects that are equally near to a claim.
func (r Retention) Longer(other Retention) Retention {
	return Retention{
		For:       longer(r.For, other.For),
		FailedFor: longer(r.FailedFor, other.FailedFor),
		WrongKey:  cmp.Or(r.WrongKey, other.WrongKey),
	}
}

// longer picks the value that keeps a claim longer. A mistyped one keeps it for ever, and so wins.
func longer(first, second string) string {
	if first == "" || second == "" {
		return cmp.Or(first, second)
	}
	firstLength, err := ParseDuration(first)
	if err != nil {
		return first
	}
	secondLength, err := ParseDuration(second)
	if err != nil || secondLength > firstLength {
		return second
	}
	return first
}

// Valid leaves out what is mistyped.
func (r Retention) Valid() Retention {
	return Retention{For: ifValid(r.For), FailedFor: ifValid(r.FailedFor)}
}

func ifValid(value string) string {
	if value == "" {
		return ""
	}
	if _, err := ParseDuration(value); err != nil {
		return ""
	}
	return value
}

// Without leaves out each value that the other sets.
func (r Retention) Without(other Retention) Retention {
	if other.For != "" {
		r.For = ""
	}
	if other.FailedFor != "" {
		r.FailedFor = ""
	}
	return r
}

// Problem says what is mistyped. It is empty if nothing is.
func (r Retention) Problem() string {
	if r.WrongKey != "" {
		return wrongKey{typed: r.WrongKey, meant: cmp.Or(nearestKey(r.WrongKey), &keepForKey)}.String()
	}
	return cmp.Or(
		keepForKey.warning(Setting{Value: r.For, Set: r.For != ""}),
		keepFailedForKey.warning(Setting{Value: r.FailedFor, Set: r.FailedFor != ""}),
	)
}

// ProblemFor is Problem, as it bears on a claim with these settings of its own. A valid one overrules a
// mistyped value on another object, so that a person can mend a claim whose run has gone.
func (r Retention) ProblemFor(claim Retention) string { return r.Without(claim.Valid()).Problem() }
