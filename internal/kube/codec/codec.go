// Package codec turns our annotations on a claim into a lifetime.Claim, and back. It decides nothing.
//
// It writes format 4, and is the only reader of what earlier releases stored. Anyone who can edit
// a claim can write any text here, so it reads no more than we could have written.
package codec

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// These have a prefix of their own. Under "pvc-tether/", an earlier server would take them for typos.
const (
	// HistoryAnnotation holds the Record.
	HistoryAnnotation = "record.pvc-tether/history"
	// CoOwnerNamesAnnotation lists the names of the latest runs that were added as owners.
	CoOwnerNamesAnnotation = "record.pvc-tether/co-owner-names"
	// SignatureAnnotation holds the Signature.
	SignatureAnnotation = "record.pvc-tether/last-command"
	// MistakeAnnotation says what made a claim invalid-policy.
	MistakeAnnotation = "record.pvc-tether/mistake"
	// RunIDAnnotation and RunNameAnnotation name the KFP run, so that its claims can be found after its Workflow has gone.
	RunIDAnnotation   = "record.pvc-tether/run-id"
	RunNameAnnotation = "record.pvc-tether/run-name"
)

const (
	// maxName is the longest name of any object.
	maxName = 253
	// maxCoOwners is how many further owners a claim remembers. At 37 bytes each, they stay well inside its 256 KiB of annotations.
	maxCoOwners = 1000
	// maxCoOwnerNames is how many of them it remembers by name, to know their retries.
	maxCoOwnerNames = 32
	maxMistake      = 400
)

// Decode adds what its annotations hold to a claim.
func Decode(claim ownerref.Claim, annotations map[string]string) lifetime.Claim {
	claim.Reason = ownerref.Reason(clip(annotations[ownerref.ReasonAnnotation], maxName))
	claim.Creator = decodeIdentity(annotations[ownerref.WorkflowAnnotation])
	claim.CoOwners, claim.Excess = decodeUIDs(annotations[ownerref.CoOwnersAnnotation])
	claim.CoOwnerNames = decodeNames(annotations[CoOwnerNamesAnnotation])

	history, hasHistory := annotations[HistoryAnnotation]
	_, hasTerms := annotations[ownerref.HoldAnnotation]
	claim.HadHold = hasHistory || hasTerms

	stored := lifetime.Stored{
		Signature:      decodeSignature(annotations[SignatureAnnotation]),
		InvalidSetting: clip(annotations[MistakeAnnotation], maxMistake),
		RunID:          clip(annotations[RunIDAnnotation], maxName),
		RunName:        clip(annotations[RunNameAnnotation], maxName),
	}
	if date, isSet := annotations[ownerref.ExpiresAnnotation]; isSet {
		stored.Expires, _ = ownerref.ParseDate(date)
		stored.ExpiresUnreadable = stored.Expires.IsZero()
	}
	switch {
	case hasHistory:
		stored.Record = decodeRecord(history)
	case hasTerms:
		stored.Record = decodeOlder(claim, annotations)
	case claim.Held():
		stored.Record = unreadable()
	}
	return lifetime.Claim{Claim: claim, Stored: stored}
}

// Encode has each annotation that we write, and those of older formats. One that the claim must not have is empty.
// The exception is a date that cannot be read. Someone else wrote that, so it is left out, and stays.
func Encode(claim lifetime.Claim) map[string]string {
	annotations := map[string]string{
		ownerref.ReasonAnnotation:   string(claim.Reason),
		ownerref.WorkflowAnnotation: "",
		ownerref.CoOwnersAnnotation: joinLast(maxCoOwners, claim.CoOwners),
		ownerref.ExpiresAnnotation:  encodeDate(claim.Expires),
		CoOwnerNamesAnnotation:      joinLast(maxCoOwnerNames, claim.CoOwnerNames),
		HistoryAnnotation:           encodeRecord(claim.Record),
		SignatureAnnotation:         encodeSignature(claim.Signature),
		MistakeAnnotation:           clip(claim.InvalidSetting, maxMistake),
		RunIDAnnotation:             claim.RunID,
		RunNameAnnotation:           claim.RunName,

		ownerref.HoldAnnotation: "",
		lifetimeAnnotation:      "",
	}
	if claim.Creator.Known() {
		annotations[ownerref.WorkflowAnnotation] = claim.Creator.String()
	}
	if claim.ExpiresUnreadable {
		delete(annotations, ownerref.ExpiresAnnotation)
	}
	return annotations
}

// Changes has the annotations that differ between two states of a claim. The record is
// always among them, so that any write moves a claim from an older format to this one.
func Changes(before, after lifetime.Claim) map[string]string {
	changes := Encode(after)
	for key, value := range Encode(before) {
		isRecord := key == HistoryAnnotation || key == ownerref.HoldAnnotation || key == lifetimeAnnotation
		if changes[key] == value && !isRecord {
			delete(changes, key)
		}
	}
	return changes
}

// clip copies the start of a text, up to a whole character, so that a fact does not keep a tenant's long string alive.
func clip(text string, most int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), most)], ""))
}

func encodeDate(date time.Time) string {
	if date.IsZero() {
		return ""
	}
	return date.UTC().Format(time.RFC3339)
}

func joinLast[T ~string](most int, entries []T) string {
	var texts []string
	for _, entry := range entries[max(0, len(entries)-most):] {
		texts = append(texts, string(entry))
	}
	return strings.Join(texts, ",")
}

func decodeIdentity(value string) ownerref.Identity {
	name, uid, _ := strings.Cut(value, "/")
	if name == "" || uid == "" {
		return ownerref.Identity{}
	}
	return ownerref.Identity{Name: clip(name, maxName), UID: types.UID(clip(uid, maxName))}
}

// decodeUIDs ignores a list that is too long. To forget a former owner can only make it an owner again.
func decodeUIDs(value string) (uids []types.UID, excess string) {
	const longest = maxCoOwners * len("00000000-0000-0000-0000-000000000000,")
	if len(value) > longest || strings.Count(value, ",") >= maxCoOwners {
		return nil, fmt.Sprintf("%d entries in %s", maxCoOwners, ownerref.CoOwnersAnnotation)
	}
	for uid := range strings.SplitSeq(value, ",") {
		if uid != "" {
			uids = append(uids, types.UID(uid))
		}
	}
	return uids, ""
}

func decodeNames(value string) []string {
	var names []string
	for name := range strings.SplitSeq(value, ",") {
		if name == "" || len(names) == maxCoOwnerNames {
			break
		}
		names = append(names, clip(name, maxName))
	}
	return names
}
