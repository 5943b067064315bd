package display

import (
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"run-1": "run-1", "größe": "größe", "a\x1b[2J": `"a\x1b[2J"`, "a\tb": `"a\tb"`, "\u202eevil": `"\u202eevil"`,
		strings.Repeat("é", 200): strings.Repeat("é", 126) + "…",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestSize(t *testing.T) {
	for bytes, want := range map[float64]string{0: "0", 1 << 30: "1Gi", 1e9: "953.7Mi", 1.5 * (1 << 40): "1.5Ti", 1 << 62: "4096Pi"} {
		if got := Size(bytes); got != want {
			t.Errorf("Size(%v) = %q, want %q", bytes, got, want)
		}
	}
}

func TestCell(t *testing.T) {
	for text, want := range map[string]string{
		"train-x7k2p": "train-x7k2p", "0b7a3c52-data": "0b7a3c52-data", "marketing": "marketing", "": "",
		"=1+1": "'=1+1", "  @x": "'  @x", "-2": "'-2", "a;+1": "a;'+1", "\t=1": `"\t=1"`,
		"1e5": "'1e5", "2026-01-02": "'2026-01-02", "march-1": "'march-1", "true": "'true",
	} {
		if got := Cell(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
