package lifetime

import (
	"maps"
	"slices"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Mistake is a mistyped length of time. It stays in the terms, and so holds the claim with no
// deadline even after its object has gone. It is forgotten once that object is seen without it.
type Mistake struct {
	Problem string `json:"problem"`
	// On is the object that has it, where known.
	On types.UID `json:"on,omitempty"`
	// Before is what the terms gave until then.
	Before ownerref.Retention `json:"before,omitzero"`
}

// currentTerms brings the terms up to date, and says what is mistyped in them.
func (f Facts) currentTerms(counted ownerref.Usage, earlier Mistake) (ownerref.Terms, Mistake) {
	stored := termsOf(counted.Claim)
	cleaned := f.withoutMendedMistakes(stored, earlier.On)
	counted.Claim.Terms = &cleaned
	terms := counted.Terms()

	problem := terms.Retention(f.Claim).Problem()
	switch {
	case problem != "":
		return terms, f.noteMistake(problem, earlier)
	case earlier.Problem != "", cleaned != stored:
		restored := f.restore(terms, earlier)
		counted.Claim.Terms = &restored
		return counted.Terms(), Mistake{}
	default:
		return terms, Mistake{}
	}
}

func (f Facts) withoutMendedMistakes(terms ownerref.Terms, culprit types.UID) ownerref.Terms {
	terms.Namespace = f.mended(terms.Namespace, f.Namespace.UID)
	terms.Run = f.mended(terms.Run, f.Claim.Creator.UID)
	terms.Step = f.mended(terms.Step, culprit)
	terms.Others = f.mended(terms.Others, culprit)
	return terms
}

// mended drops the mistyped values from a part of the terms, if the object that they came from no longer has any.
func (f Facts) mended(recorded ownerref.Retention, source types.UID) ownerref.Retention {
	if recorded.Problem() == "" {
		return recorded
	}
	settings, inSight := f.settingsByObject()[source]
	if !inSight || settings.Problem() != "" {
		return recorded
	}
	return validPart(recorded)
}

func validPart(r ownerref.Retention) ownerref.Retention {
	if _, err := ownerref.ParseDuration(r.For); err != nil {
		r.For = ""
	}
	if _, err := ownerref.ParseDuration(r.FailedFor); err != nil {
		r.FailedFor = ""
	}
	return r
}

func (f Facts) noteMistake(problem string, earlier Mistake) Mistake {
	mistake := earlier
	mistake.Problem = problem
	if earlier.Problem == "" {
		mistake.Before = validPart(termsOf(f.Claim).Retention(ownerref.Claim{}))
	}
	settings := f.settingsByObject()
	if settings[earlier.On].Problem() == problem {
		return mistake
	}
	// In order, so that all replicas name the same object.
	for _, uid := range slices.Sorted(maps.Keys(settings)) {
		if settings[uid].Problem() == problem {
			mistake.On = uid
			break
		}
	}
	return mistake
}

// restore is for a mistake that has been mended. If it was removed and not corrected, the claim gets the time that it
// had before. One that had none was held only for the mistake, and gets the last notice.
func (f Facts) restore(terms ownerref.Terms, mistake Mistake) ownerref.Terms {
	if settings, inSight := f.settingsByObject()[mistake.On]; inSight {
		before := mistake.Before
		if settings.For != "" {
			before.For = ""
		}
		if settings.FailedFor != "" {
			before.FailedFor = ""
		}
		terms = atLeast(terms, before)
	}
	if _, known := terms.Length(f.Claim); !known {
		terms.Others.For = model.Duration(f.LastNotice).String()
	}
	return terms
}

// atLeast leaves the terms alone if they give that much already.
func atLeast(terms ownerref.Terms, least ownerref.Retention) ownerref.Terms {
	given := terms.Retention(ownerref.Claim{})
	if given.Longer(least) != given {
		terms.Others = terms.Others.Longer(least)
	}
	return terms
}

// settingsByObject has the lengths of time of each object that bears on the claim, by its UID.
func (f Facts) settingsByObject() map[types.UID]ownerref.Retention {
	settings := map[types.UID]ownerref.Retention{f.Claim.UID: f.Claim.Retention, f.Namespace.UID: f.Namespace.Retention}
	for _, pod := range f.Pods {
		settings[pod.UID] = pod.Retention
	}
	for uid, wf := range f.Workflows {
		if !f.isOutOfSight(uid) {
			settings[uid] = wf.Retention
		}
	}
	delete(settings, "")
	return settings
}
