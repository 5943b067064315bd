package ownerref

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A hold is a second owner reference, to the claim's own Namespace. It carries the claim through the deletion
// of its Workflows, so that the garbage collector leaves it alone and the controller can count down instead.

// Hold is the reference that holds the claims of a namespace.
func Hold(namespace Identity) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID}
}

func isHold(ref metav1.OwnerReference) bool {
	return ref.APIVersion == "v1" && ref.Kind == "Namespace" && !ptr.Deref(ref.Controller, false)
}

// Held reports whether the claim has a hold of ours.
func (c Claim) Held() bool {
	return slices.ContainsFunc(c.Owners, func(ref metav1.OwnerReference) bool { return isHold(ref) && c.IsOurs(ref) })
}

// Retention is keep-for and keep-failed-for as one object gives them. Each is empty where it is not set.
type Retention struct {
	For       string `json:"for,omitempty"`
	FailedFor string `json:"failedFor,omitempty"`
}

// maybeMonths is a value such as "6M". Read without regard to case, it would mean six minutes.
var maybeMonths = regexp.MustCompile(`^([1-9]|1[0-2]|18|24|36|48)M$`)

// ParseDuration reads a value of keep-for, such as 0, 90m, 72h, 7d or 2w.
func ParseDuration(value string) (time.Duration, error) {
	if value = strings.TrimSpace(value); maybeMonths.MatchString(value) {
		return 0, errors.New("a capital M may mean months; write m for minutes, or use days")
	}
	d, err := model.ParseDuration(strings.ToLower(value))
	return time.Duration(d), err
}

// longer picks the value that keeps a claim longer. One that does not parse keeps it for ever.
func longer(a, b string) string {
	first, firstErr := ParseDuration(a)
	second, secondErr := ParseDuration(b)
	if a == "" || b != "" && firstErr == nil && (secondErr != nil || second > first) {
		return b
	}
	return a
}

// Longer combines the settings of two objects that are equally near to a claim.
func (r Retention) Longer(other Retention) Retention {
	if other == (Retention{}) {
		return r
	}
	return Retention{longer(r.For, other.For), longer(r.FailedFor, other.FailedFor)}
}

// or fills in what is not set from farther away.
func (r Retention) or(farther Retention) Retention {
	return Retention{cmp.Or(r.For, farther.For), cmp.Or(r.FailedFor, farther.FailedFor)}
}

// Problem is empty unless a value does not parse.
func (r Retention) Problem() string {
	return cmp.Or(keepForKey.warning(Setting{Value: r.For, Set: r.For != ""}), keepFailedForKey.warning(Setting{Value: r.FailedFor, Set: r.FailedFor != ""}))
}

// After is how long a claim stays once its run is deleted. It is not known if nothing is set, or a value does not parse.
func (r Retention) After(succeeded bool) (_ time.Duration, known bool) {
	value := cmp.Or(r.For, "0")
	if !succeeded {
		value = longer(value, r.FailedFor)
	}
	d, _ := ParseDuration(value)
	return d, r != Retention{} && r.Problem() == ""
}

// wantsHold is false once a person has removed the hold, which leaves its record behind.
func (u Usage) wantsHold(terms Terms) bool {
	return u.Claim.Held() || u.Claim.Terms == nil && u.Namespace.Known() && terms.Retention(u.Claim) != Retention{}
}

// shortestCountdown lets a keep that came just before the Workflow's deletion reach the controller, even under keep-for: 0.
const shortestCountdown = 2 * time.Second

// countDown is the next step for a held claim that has no Workflow among its owners, and that nothing has saved.
func (u Usage) countDown(terms Terms) Change {
	claim := u.Claim
	length, known := terms.Length(claim)
	switch {
	case !known, claim.Undated, len(claim.OtherOwners()) > 0, u.Now.IsZero():
		return Change{}
	case claim.Reason != Expiring:
		terms.Since, terms.Seconds = u.Now.Unix()+1, int64(length.Seconds())
		// A date on a claim that is not counting down is a person's.
		return Change{Terms: &terms, Expires: slices.MaxFunc([]time.Time{terms.deadline(), claim.Expires}, time.Time.Compare)}
	case claim.Expires.IsZero():
		return Change{}
	// Expire sets a deadline and leaves the start to be recorded here, so that the controller warns the claim's users.
	case terms.In != "" && terms.Since == 0:
		terms.Since, terms.Seconds = u.Now.Unix()+1, int64(length.Seconds())
		// If no server ran until now, they still get the whole time to object.
		if notice, _ := ParseDuration(terms.In); u.Now.Add(notice).Sub(claim.Expires) > time.Minute {
			return Change{Terms: &terms, Expires: u.Now.Add(notice)}
		}
		return Change{Terms: &terms, Expires: claim.Expires}
	// Raising the setting moves the deadline back. Lowering it never brings one forward.
	case int64(length.Seconds()) > terms.Seconds && time.Unix(terms.Since, 0).Add(length).After(claim.Expires):
		terms.Seconds = int64(length.Seconds())
		return Change{Terms: &terms, Expires: time.Unix(terms.Since, 0).Add(length)}
	case u.Now.Before(claim.Expires):
		return Change{Revisit: claim.Expires}
	default:
		return Change{Delete: u.Busy() == ""}
	}
}
