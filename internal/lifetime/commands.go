package lifetime

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// This file has the steps that a person takes with the plugin. The controller announces any deadline that they set.

// KeepFor goes with a new keep-for on a tethered or expiring claim. If its runs are gone, the countdown starts afresh.
func KeepFor(claim Claim, value string, now time.Time) Step {
	f := claim.Alone()
	terms := termsOf(f.Claim)
	// The person has now said how long they mean, and the object with the mistake may be gone.
	terms.Step, terms.Run, terms.Others = validPart(terms.Step), validPart(terms.Run), validPart(terms.Others)
	record := claim.record()
	record.Claim = claim.UID
	step := Step{Change: ownerref.Change{Terms: &terms}, Record: &record}
	if f.hasRuns() {
		return step
	}

	// Record the longest length that any setting gives, so that the server does not take that for a raise.
	claim.Retention.For = value
	longest, _ := terms.Length(claim.Claim)
	terms.Since, terms.Seconds = now.Unix()+1, int64(longest.Seconds())
	asked, _ := ownerref.ParseDuration(value)
	step.Expires = time.Unix(terms.Since, 0).Add(asked)
	return step
}

// CurrentLimit is when a claim goes as things stand: a Deadline, or a Length after its run. It is zero for a claim that has no date.
type CurrentLimit struct {
	Deadline time.Time
	Length   time.Duration
}

// KeepForShortens reports whether KeepFor with this length would have a claim go sooner, or give it a date that it lacks.
func KeepForShortens(claim Claim, namespace ownerref.Namespace, length time.Duration, now time.Time) (_ CurrentLimit, shortens bool) {
	// A claim without a hold can only gain time.
	if !claim.Held() {
		return CurrentLimit{}, false
	}
	f := claim.Alone()
	f.Namespace = namespace
	life := Forecast(f, now)
	_, hasLength := termsOf(claim.Claim).Length(claim.Claim)
	switch {
	case life.Blocker == Mistyped, !hasLength, f.isCounting() && claim.Expires.IsZero():
		return CurrentLimit{}, true
	case f.hasRuns():
		return CurrentLimit{Length: life.LengthOnSuccess}, length < life.LengthOnSuccess
	case life.Deadline.IsZero() && !claim.Expires.After(now):
		// It is waiting for something, and will get a new deadline then.
		return CurrentLimit{Deadline: now.Add(life.Length)}, length < life.Length
	default:
		deadline := later(life.Deadline, claim.Expires)
		return CurrentLimit{Deadline: deadline}, now.Add(length).Before(deadline.Add(-time.Second))
	}
}

// Expire is ownerref.Expire, with the record that ties the countdown to this claim.
func Expire(f Facts, in string, now time.Time) Step {
	f.Now = now
	return Step{Change: ownerref.Expire(f.Usage, in), Record: newRecord(f.Usage)}
}

// Adopted is the facts of a claim as an adoption would leave it.
func Adopted(f Facts, adoption ownerref.Adoption) Facts {
	f.Claim.Reason = ownerref.Tethered
	f.Claim.Creator = adoption.Owners[0]
	f.Claim.Terms = adoption.Terms
	f.Claim.Expires, f.Claim.Undated = time.Time{}, false
	f.Claim.Owners = []metav1.OwnerReference{}
	for _, owner := range adoption.Owners {
		f.Claim.Owners = append(f.Claim.Owners, ownerref.Reference(owner, false))
	}
	f.Record = nil
	if adoption.Terms != nil {
		f.Claim.Owners = append(f.Claim.Owners, ownerref.Hold(f.Namespace.Identity))
		f.Record = newRecord(f.Usage, adoption.Owners...)
	}
	return f
}
