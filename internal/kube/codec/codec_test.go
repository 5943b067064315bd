package codec

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var (
	now  = time.Unix(1_800_000_000, 0)
	team = ownerref.Identity{Name: "team", UID: "team-uid"}
)

func decode(meta metav1.ObjectMeta) lifetime.Claim {
	claim := ownerref.Claim{Identity: ownerref.Identity{Name: meta.Name, UID: "claim-uid"}, Namespace: team.Name, Created: now.AddDate(0, -1, 0), Owners: meta.OwnerReferences}
	return Decode(claim, meta.Annotations)
}

// outlook is what becomes of a claim whose owners exist, have succeeded, and set nothing.
func outlook(claim lifetime.Claim) string {
	f := claim.Alone()
	f.Partial = false
	f.Namespace = ownerref.Namespace{Identity: team, Label: ownerref.Setting{Value: "enforce", Set: true}}
	for _, run := range claim.Tethers() {
		f.Add(&ownerref.Workflow{Identity: run, Finished: true, Succeeded: true})
	}
	life := lifetime.Forecast(f, now)
	switch action := life.Next.(type) {
	case lifetime.Release:
		return "release as " + string(action.Release)
	case lifetime.Hold:
		return "hold"
	case lifetime.Schedule:
		return fmt.Sprintf("schedule in %.0fh", action.Expires.Sub(now).Hours())
	}
	switch {
	case !life.Deadline.IsZero():
		return fmt.Sprintf("%s, goes in %.0fh", life.Blocker, life.Deadline.Sub(now).Hours())
	case life.Blocker == lifetime.RunExists:
		return fmt.Sprintf("run + %.0fh", life.Length.Hours())
	default:
		return strings.TrimSpace(string(life.State) + " " + string(life.Blocker))
	}
}

func TestStoredByAnEarlierRelease_OpensWholeAndMeansTheSameOnceRewritten(t *testing.T) {
	for file, outlooks := range map[string]map[string]string{
		"format-1.yaml": {"tethered": "hold", "released": "released"},
		"format-2.yaml": {
			"held":            "run + 720h",
			"expiring":        "unannounced, goes in 144h",
			"overdue":         "schedule in 24h",
			"copied":          "release as copied",
			"expired-by-hand": "schedule in 336h",
			"run-gone":        "expiring end-unseen",
			"unreadable":      "tethered mistyped",
		},
		"format-3.yaml": {
			"held":            "run + 720h",
			"expiring":        "counting-down, goes in 144h",
			"succeeded":       "counting-down, goes in 24h",
			"earlier-failure": "run + 720h",
			"presumed":        "counting-down, goes in 23h",
			"void":            "schedule in 24h",
			"never-started":   "schedule in 24h",
			"mistyped":        "tethered mistyped",
			"mended-key":      "run + 720h",
			"spelled-out":     "run + 720h",
			"months":          "tethered mistyped",
			"copied":          "release as copied",
			"expired-by-hand": "counting-down, goes in 312h",
		},
	} {
		text, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		var samples []metav1.ObjectMeta
		if err := yaml.UnmarshalStrict(text, &samples); err != nil || len(samples) != len(outlooks) {
			t.Fatalf("%s has %d samples: %v", file, len(samples), err)
		}
		for _, sample := range samples {
			t.Run(file+"/"+sample.Name, func(t *testing.T) {
				claim := decode(sample)
				if got := outlook(claim); got != outlooks[sample.Name] {
					t.Errorf("got %q, want %q", got, outlooks[sample.Name])
				}
				maps.Copy(sample.Annotations, Changes(claim, claim))
				maps.DeleteFunc(sample.Annotations, func(_, value string) bool { return value == "" })
				if _, isLeft := sample.Annotations[ownerref.HoldAnnotation]; isLeft {
					t.Error("the older record is left")
				}
				if diff := cmp.Diff(claim, decode(sample)); diff != "" {
					t.Errorf("(-read +rewritten):\n%s", diff)
				}
			})
		}
	}
}

func TestFormat4_HasEveryFieldOfTheRecordUnderItsName(t *testing.T) {
	const text = `{"claim":"c","settings":[{"kind":"step","uid":"s","visitor":true,"said":{"for":"soon","failedFor":"1d","wrongKey":"k"},"earlier":{"for":"2d"},"excused":true}],` +
		`"runs":[{"name":"n","uid":"r","outcome":"failed","keepOnFailure":true,"retry":true,"deleted":true}],"earlierFailure":true,"unreadable":true,` +
		`"since":1,"seconds":2,"silent":true,"reminder":3,"heldBack":true,"letGo":4,"announced":5,"warnings":6}`
	record := &lifetime.Record{
		Claim: "c",
		Settings: []lifetime.Entry{{
			Kind: ownerref.OnStep, UID: "s", Visitor: true, Excused: true,
			Said: ownerref.Retention{For: "soon", FailedFor: "1d", WrongKey: "k"}, Earlier: ownerref.Retention{For: "2d"},
		}},
		Runs:           []lifetime.Run{{Identity: ownerref.Identity{Name: "n", UID: "r"}, Outcome: lifetime.Failed, KeepOnFailure: true, Retry: true, Deleted: true}},
		EarlierFailure: true,
		Unreadable:     true,
		Countdown:      lifetime.Countdown{Since: 1, Seconds: 2, Silent: true, Reminder: 3, HeldBack: true, LetGo: 4},
		Announced:      5,
		Warnings:       6,
	}
	if diff := cmp.Diff(record, decodeRecord(text)); diff != "" {
		t.Errorf("(-want +read):\n%s", diff)
	}
	if got := encodeRecord(record); got != text {
		t.Errorf("wrote %s", got)
	}
}

func TestRecordIsNoneThatWeWrote_TheClaimWaits(t *testing.T) {
	held := metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{ownerref.Hold(team)}}
	for _, text := range []string{"absent", "", "junk", "{}", "null", `{"runs":1}`, `{"runs":[` + strings.Repeat("{},", 5000) + `{}]}`, `{"claim":"` + strings.Repeat("x", 200<<10) + `"}`} {
		held.Annotations = map[string]string{ownerref.ReasonAnnotation: "tethered", HistoryAnnotation: text}
		if text == "absent" {
			delete(held.Annotations, HistoryAnnotation)
		}
		if got := outlook(decode(held)); got != "expiring mistyped" {
			t.Errorf("%.40q gives %q", text, got)
		}
	}
}
