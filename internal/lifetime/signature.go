package lifetime

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// LongestNote is in characters.
const LongestNote = 200

// Signature says who last ran keep or expire on a claim. Anyone who can edit the claim can forge it.
type Signature struct {
	Command string `json:"command"`
	User    string `json:"user,omitempty"`
	Note    string `json:"note,omitempty"`
	// ReasonBefore is the reason that expire replaced, for --cancel to put back. It is "none" if the claim had none.
	ReasonBefore string `json:"reasonBefore,omitempty"`
}

// NoReason is the ReasonBefore of a claim that admission never saw.
const NoReason = "none"

// ParseSignature is nil for a text that we cannot have written.
func ParseSignature(text string) *Signature {
	const longest = 2048
	var signature Signature
	if text == "" || len(text) > longest || json.Unmarshal([]byte(text), &signature) != nil {
		return nil
	}
	return &signature
}

// String is the form of SignatureAnnotation.
func (s Signature) String() string {
	s.User = fmt.Sprintf("%.128s", s.User)
	// Strings always encode.
	text, _ := json.Marshal(s)
	return string(text)
}

// Sentence is safe to print, and empty for nil.
func (s *Signature) Sentence() string {
	if s == nil {
		return ""
	}
	sentence := fmt.Sprintf("User %.128q ran %.64q", cmp.Or(s.User, "unknown"), "kubectl tether "+s.Command)
	if s.Note != "" {
		sentence += fmt.Sprintf(", with the note %.*q", LongestNote, s.Note)
	}
	return sentence + "."
}
