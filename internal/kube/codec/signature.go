package codec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

type signature struct {
	Command       string          `json:"command"`
	User          string          `json:"user,omitempty"`
	Note          string          `json:"note,omitempty"`
	ReasonBefore  ownerref.Reason `json:"reasonBefore,omitempty"`
	ExpiresBefore time.Time       `json:"expiresBefore,omitzero"`
}

// noReason is the ReasonBefore of a claim that admission never saw.
const noReason = "none"

func encodeSignature(s *lifetime.Signature) string {
	if s == nil {
		return ""
	}
	stored := signature{Command: s.Command, User: fmt.Sprintf("%.128s", s.User), Note: s.Note}
	if s.Before != nil {
		stored.ReasonBefore = cmp.Or(s.Before.Reason, noReason)
		stored.ExpiresBefore = s.Before.Expires
	}
	// A date that was read from an annotation always encodes.
	text, _ := json.Marshal(stored)
	return string(text)
}

// decodeSignature is nil for a text that we cannot have written.
func decodeSignature(text string) *lifetime.Signature {
	const longest = 2048
	var stored signature
	if text == "" || len(text) > longest || json.Unmarshal([]byte(text), &stored) != nil {
		return nil
	}
	s := &lifetime.Signature{Command: stored.Command, User: stored.User, Note: stored.Note}
	switch stored.ReasonBefore {
	case "":
	case noReason:
		s.Before = &lifetime.Before{Reason: ownerref.Untouched, Expires: stored.ExpiresBefore}
	default:
		s.Before = &lifetime.Before{Reason: stored.ReasonBefore, Expires: stored.ExpiresBefore}
	}
	return s
}
