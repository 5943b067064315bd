// Package claimlist reads the file that -f names: a CSV that expire or status wrote, or a list of names.
// It takes a file as a spreadsheet saves it. Where a line could mean two things, it refuses the whole file.
package claimlist

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
)

// Limits on a file. Empty lines do not count.
const (
	MostLines = 200_000
	MostBytes = 128 << 20
)

// Row is one claim that a person has chosen.
type Row struct {
	// Key has no namespace if the line gives none.
	Key types.NamespacedName
	// UID is empty if the file gives none.
	UID  types.UID
	Line int

	// These are the cells of the same names, for expire to compare with the claim. Each is zero if the file lacks it.
	Protection, StorageClass string
	Retain                   bool
	// Expires is the later of expires and wouldExpire.
	Expires time.Time
	// Kept is set if its state or its reason says so.
	Kept bool
}

// List is what a file holds.
type List struct {
	Rows []Row
	// Doubt is the first sign that someone may want one of the claims to stay. It is nil if there is none.
	Doubt error
}

func (l *List) doubt(line int, format string, args ...any) {
	if l.Doubt == nil {
		l.Doubt = fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
	}
}

// doubtNote checks whether a title or a comment may say "keep" of the rows around it.
func (l *List) doubtNote(line int, text string) {
	if objection.MatchString(text) {
		l.doubt(line, noteMayAsk, strings.TrimSpace(text))
	}
}

const noteMayAsk = "%.80q may ask for claims to stay. Delete their rows, and then this line"

// Read takes UTF-8, or UTF-16 that starts with a byte order mark.
func Read(file io.Reader) (List, error) {
	text, err := readText(file)
	if err != nil {
		return List{}, err
	}
	if filledLines(text) > MostLines {
		return List{}, fmt.Errorf("it has more than %d lines, which is the limit; split it", MostLines)
	}
	var list List
	if separator, found := findSeparator(text); found {
		list, err = readTable(text, separator)
	} else {
		list, err = readNames(text)
	}
	if err == nil && len(list.Rows) == 0 {
		err = errors.New("it names no claim")
	}
	return list, err
}

func readText(file io.Reader) (string, error) {
	limited := &io.LimitedReader{R: file, N: MostBytes + 1}
	var decoded strings.Builder
	_, err := io.Copy(&decoded, transform.NewReader(limited, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	switch {
	case err != nil:
		return "", err
	case limited.N == 0:
		return "", fmt.Errorf("it is larger than %d MiB, which is the limit; split it", MostBytes>>20)
	case strings.ContainsRune(decoded.String(), 0):
		return "", errors.New("it is not plain text; if it is a workbook, save it as CSV")
	}
	unixLines := strings.ReplaceAll(decoded.String(), "\r\n", "\n")
	return strings.ReplaceAll(unixLines, "\r", "\n"), nil
}

func filledLines(text string) (count int) {
	for line := range strings.Lines(text) {
		if withoutEmptyCells(line) != "" {
			count++
		}
	}
	return count
}

// withoutEmptyCells trims the separators that a spreadsheet puts around a column of names.
func withoutEmptyCells(line string) string { return strings.Trim(line, separators+" \"\n") }

func readNames(text string) (List, error) {
	var list List
	number := 0
	for line := range strings.Lines(text) {
		number++
		typed := withoutEmptyCells(line)
		name := plain(typed)
		if mayBeAHeading := objection.FindString(name) == name; name == "" || isComment(name) || mayBeAHeading {
			list.doubtNote(number, line)
			// A claim can be called "keep", and the command keep must not pass over it.
			if !isClaimName(typed) {
				continue
			}
		}
		key, isAName := parseName(name)
		switch {
		case !isAName && strings.ContainsAny(name, separators):
			return List{}, fmt.Errorf("line %d has several columns, but no header says which is the name; keep the header that -o csv writes", number)
		case !isAName:
			return List{}, fmt.Errorf("line %d: %.80q is not a claim; write NAME, NAMESPACE/NAME or pvc/NAME, one to a line, or give a CSV with its header", number, strings.TrimSpace(line))
		}
		list.Rows = append(list.Rows, Row{Key: key, Line: number})
	}
	return list, nil
}

// parseName takes NAME, NAMESPACE/NAME, or what "kubectl get -o name" prints.
func parseName(text string) (key types.NamespacedName, ok bool) {
	text = client.WithoutKind(text)
	namespace, name, qualified := strings.Cut(text, "/")
	if !qualified {
		return types.NamespacedName{Name: text}, isClaimName(text)
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, isNamespaceName(namespace) && isClaimName(name)
}

func isClaimName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

func isNamespaceName(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }

func isComment(text string) bool { return strings.HasPrefix(text, "#") }

// plain undoes what happens to a name in a spreadsheet: spaces, quotes, capitals, and the apostrophe that marks a cell as text.
func plain(cell string) string {
	unquoted := strings.Trim(strings.TrimSpace(cell), `"'`)
	return strings.ToLower(strings.TrimSpace(unquoted))
}
