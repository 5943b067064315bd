package ownerref

import (
	"strings"
	"testing"
	"unicode/utf8"
)

type entries = map[string]string

func TestReadSettings_Policy(t *testing.T) {
	const policy = PolicyAnnotation
	for name, row := range map[string]struct {
		place               Place
		labels, annotations entries
		// want is keep, tether, "" for none, or part of a warning.
		want string
	}{
		"none":                        {OnClaim, entries{"app.kubernetes.io/name": "pvc-tether", "pv.kubernetes.io/bind-completed": "yes"}, entries{ReasonAnnotation: "kept"}, ""},
		"label":                       {OnClaim, entries{policy: "Tether"}, nil, Tether},
		"keep beats tether":           {OnStep, entries{policy: "tether"}, entries{policy: " KEEP\r\n"}, Keep},
		"a typo beats tether":         {OnStep, entries{policy: "kepp"}, entries{policy: "tether"}, `"kepp" leaves the claim unowned`},
		"keep beats a mistyped key":   {OnClaim, nil, entries{policy: "keep", "pvc-tether/polcy": "x"}, Keep},
		"a mistyped key beats tether": {OnClaim, nil, entries{policy: "tether", "pvc-tether/polcy": "tether"}, "did you mean pvc-tether/policy?"},
		"a value as the key":          {OnWorkflow, entries{"pvc-tether/keep": "true"}, nil, "did you mean pvc-tether/policy?"},
		"a domain":                    {OnClaim, nil, entries{"pvc-tether.io/policy": "keep"}, "did you mean pvc-tether/policy?"},
		"capitals":                    {OnClaim, nil, entries{"PVC-Tether/Policy": "keep"}, "did you mean pvc-tether/policy?"},
		"a mistyped prefix":           {OnClaim, nil, entries{"pvc-teather/policy": "keep"}, "did you mean pvc-tether/policy?"},
		"no slash":                    {OnWorkflow, nil, entries{"pvc_tether_onfailure": "keep"}, "did you mean pvc-tether/on-failure?"},
		"misplaced":                   {OnClaim, nil, entries{OnFailureAnnotation: "keep"}, "works only on a Workflow or Namespace"},
		"misplaced, asking to delete": {OnWorkflow, entries{ModeLabel: "enforce"}, nil, ""},
		"mistyped on a Namespace":     {OnNamespace, nil, entries{"pvc-tether/polcy": "keep"}, "did you mean pvc-tether/policy?"},
		"a Namespace's mistyped mode": {OnNamespace, entries{"pvc-tether/mod": "enforce"}, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := ReadSettings(row.place, row.labels, row.annotations).Policy
			switch warning := policyKey.warning(got); row.want {
			case "":
				if got.Set {
					t.Errorf("got %+v", got)
				}
			case Keep, Tether:
				if !got.Is(row.want) {
					t.Errorf("got %+v", got)
				}
			default:
				if !got.Spares() || !strings.Contains(warning, row.want) {
					t.Errorf("got %+v, with the warning %q", got, warning)
				}
			}
		})
	}
}

func TestDateIsMisplacedOrItsKeyMistyped_TheClaimWaits(t *testing.T) {
	date := entries{ExpiresAnnotation: "2030-01-31T12:00:00Z"}
	const misplaced = "pvc-tether/expires works only as an annotation on a claim"
	for name, row := range map[string]struct {
		place               Place
		labels, annotations entries
		want                string
	}{
		"where it belongs": {place: OnClaim, annotations: date},
		"as a label":       {place: OnClaim, labels: date, want: misplaced},
		"on a step":        {place: OnStep, annotations: date, want: misplaced},
		"on a Workflow":    {place: OnWorkflow, annotations: date, want: misplaced},
		"on a Namespace":   {place: OnNamespace, annotations: date, want: misplaced},
		"a letter short":   {place: OnClaim, annotations: entries{"pvc-tether/expire": "x"}, want: `"pvc-tether/expire" is not a key of pvc-tether; did you mean pvc-tether/expires?`},
	} {
		if got := ReadSettings(row.place, row.labels, row.annotations); got.Retention.Problem() != row.want || got.Policy.Set {
			t.Errorf("%s: got %+v, with the problem %q", name, got, got.Retention.Problem())
		}
	}
	if got := Mistakes(OnClaim, nil, entries{ExpiresAnnotation: "2030-01-31"}); len(got) != 1 || !strings.Contains(got[0], `"2030-01-31" is not a time such as`) {
		t.Errorf("a day without a time gives %q", got)
	}
}

func TestLongValueIsCut_NoCharacterIsHalved(t *testing.T) {
	got := ReadSettings(OnStep, nil, entries{KeepForAnnotation: strings.Repeat("永", 30)}).Retention
	if !utf8.ValidString(got.For) || got.Problem() == "" {
		t.Errorf("got %+q", got)
	}
}

func TestKeyForALengthOfTimeIsMistyped_ItActsAsAMistypedValue(t *testing.T) {
	for typed, meant := range map[string]string{"pvc-tether/keepfor": KeepForAnnotation, "PVC-Tether/Keep_Failed_For": KeepFailedForAnnotation} {
		for _, place := range keepForKey.places {
			got := ReadSettings(place, entries{meant: "7d"}, entries{typed: "30d"})
			if got.Policy.Set || !strings.Contains(got.Retention.Problem(), typed+`" is not a key of pvc-tether; did you mean `+meant+"?") {
				t.Errorf("%s on a %s gives %+v, with the problem %q", typed, place, got, got.Retention.Problem())
			}
		}
	}
}
