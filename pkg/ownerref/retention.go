package ownerref

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// Retention is keep-for and keep-failed-for as one object gives them. Each is empty where it is not set.
type Retention struct {
	For       string `json:"for,omitempty"`
	FailedFor string `json:"failedFor,omitempty"`
}

// maybeMonths is a value such as "6M". Read without regard to case, it would mean six minutes.
var maybeMonths = regexp.MustCompile(`^([1-9]|1[0-2]|18|24|36|48)M$`)

// ParseDuration reads a value of keep-for, such as 0, 90m, 72h, 7d or 2w.
func ParseDuration(value string) (time.Duration, error) {
	value = strings.TrimSpace(value)
	if maybeMonths.MatchString(value) {
		return 0, errors.New("a capital M may mean months; write m for minutes, or use days")
	}
	length, err := model.ParseDuration(strings.ToLower(value))
	return time.Duration(length), err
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

// Longer combines the settings of two objects that are equally near to a claim.
func (r Retention) Longer(other Retention) Retention {
	return Retention{For: longer(r.For, other.For), FailedFor: longer(r.FailedFor, other.FailedFor)}
}

// or fills in what is not set from an object that is farther from the claim.
func (r Retention) or(farther Retention) Retention {
	return Retention{For: cmp.Or(r.For, farther.For), FailedFor: cmp.Or(r.FailedFor, farther.FailedFor)}
}

// only leaves out the values that wanted does not pick.
func (r Retention) only(wanted func(value string) bool) Retention {
	if !wanted(r.For) {
		r.For = ""
	}
	if !wanted(r.FailedFor) {
		r.FailedFor = ""
	}
	return r
}

func isMistyped(value string) bool {
	if value == "" {
		return false
	}
	_, err := ParseDuration(value)
	return err != nil
}

func isMistypedKey(value string) bool { return strings.HasPrefix(value, mistypedKey) }

func (r Retention) isSet() bool { return r != Retention{} }

// Problem says what is mistyped. It is empty if nothing is.
func (r Retention) Problem() string {
	return cmp.Or(lengthProblem(keepForKey, r.For), lengthProblem(keepFailedForKey, r.FailedFor))
}

// mistypedKey starts the value that stands for a key with a typo in it. No length of time starts that way.
const mistypedKey = "key "

func lengthProblem(k key, value string) string {
	if typed, isKey := strings.CutPrefix(value, mistypedKey); isKey {
		return wrongKey{typed: typed, meant: new(k)}.String()
	}
	return k.warning(Setting{Value: value, Set: value != ""})
}

// After is how long a claim stays once its run is deleted. It is not known if nothing is set, or something is mistyped.
func (r Retention) After(succeeded bool) (_ time.Duration, known bool) {
	value := cmp.Or(r.For, "0")
	if !succeeded {
		value = longer(value, r.FailedFor)
	}
	length, _ := ParseDuration(value)
	return length, r.isSet() && r.Problem() == ""
}
