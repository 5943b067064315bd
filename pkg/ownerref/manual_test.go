package ownerref

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func findReasons(text, pattern string) []Reason {
	var found []Reason
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, Reason(match[1]))
	}
	return found
}

func TestEveryReason_HasARowWithASentence(t *testing.T) {
	declared := findReasons(readFile(t, "reasons.go"), `Reason = "(.*)"`)
	var described []Reason
	for _, row := range reasons {
		if row.Sentence != "" {
			described = append(described, row.Reason)
		}
	}
	if diff := cmp.Diff(declared, described); diff != "" {
		t.Errorf("(-constants +table):\n%s", diff)
	}
}

func TestManual_ListsTheReasonsOfEachStageInOrder(t *testing.T) {
	manual := readFile(t, "../../docs/reference.md")
	for heading, want := range map[string][]Reason{"## Reasons at admission": Reasons(AtAdmission)[1:], "## Reasons for a release": Reasons(AtRelease)} {
		_, section, _ := strings.Cut(manual, heading)
		section, _, _ = strings.Cut(section, "\n## ")
		if diff := cmp.Diff(want, findReasons(section, "(?m)^\\| `([a-z-]+)` \\|")); diff != "" {
			t.Errorf("%s (-table +docs/reference.md):\n%s", heading, diff)
		}
	}
}

func TestManual_ListsEverySettingWithItsPlacesAndValues(t *testing.T) {
	manual := readFile(t, "../../docs/reference.md")
	for _, k := range keys {
		t.Run(k.name, func(t *testing.T) {
			start := "| `" + k.name + "` | " + strings.Replace(listed(k.places, "\x00"), " \x00", ",", 1) + " |"
			_, row, found := strings.Cut(manual, start)
			row, _, _ = strings.Cut(row, "\n")
			if !found {
				t.Fatalf("docs/reference.md has no row that starts %q", start)
			}
			for _, value := range k.values {
				if !strings.Contains(row, "`"+value+"`") {
					t.Errorf("its row lacks the value %s", value)
				}
			}
		})
	}
	for _, written := range writtenKeys {
		if !strings.Contains(manual, "| `"+written+"` |") {
			t.Errorf("docs/reference.md has no row for %s", written)
		}
	}
}
