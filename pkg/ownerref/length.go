package ownerref

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// unitWords gives the library's letter for each unit that people spell out. A month has no fixed length, and so no row.
var unitWords = strings.NewReplacer(
	"years", "y", "year", "y",
	"weeks", "w", "week", "w",
	"days", "d", "day", "d",
	"hours", "h", "hour", "h", "hrs", "h", "hr", "h",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m",
	"seconds", "s", "second", "s", "secs", "s", "sec", "s",
)

// maybeMonths is a value such as 6m, 1y6m or 18M, which the library would read as minutes.
var maybeMonths = regexp.MustCompile(`^(?i:\d+y[a-z]*)?0*(?:([1-9]|1[0-2])[mM]|(1[3-9]|[23][0-9]|4[0-8])M)$`)

// AmbiguousError is for a length of time that may mean minutes or months.
type AmbiguousError struct{ count int }

func (e AmbiguousError) Error() string {
	const daysInAMonth = 30
	return fmt.Sprintf("may mean minutes or months; write %dmin or %dd", e.count, e.count*daysInAMonth)
}

// ParseDuration reads a value of keep-for, such as 0, 90m, 72h, 7d or "2 weeks".
func ParseDuration(value string) (time.Duration, error) {
	value = withoutSpaces(value)
	lower := strings.ToLower(value)
	// The pattern is slow, and this runs for every setting of every claim.
	if strings.HasSuffix(lower, "m") && maybeMonths.MatchString(value) {
		count, _ := strconv.Atoi(maybeMonths.ReplaceAllString(value, "$1$2"))
		return 0, AmbiguousError{count}
	}
	parsed, err := model.ParseDuration(unitWords.Replace(lower))
	// The library knows milliseconds, and dates are stored in whole seconds.
	length := time.Duration(parsed)
	return max(length.Truncate(time.Second), (length + time.Second - 1).Truncate(time.Second)), err
}

// ParseDate reads a value of ExpiresAnnotation.
func ParseDate(value string) (time.Time, error) {
	return time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(value)))
}

// withoutSpaces leaves a space between two digits, which is a mistake and must not turn "1 2d" into 12 days.
func withoutSpaces(value string) string {
	var joined string
	for word := range strings.FieldsSeq(value) {
		if joined != "" && isDigit(joined[len(joined)-1]) && isDigit(word[0]) {
			joined += " "
		}
		joined += word
	}
	return joined
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
