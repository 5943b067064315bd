package claimlist

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const (
	uidA = "0b7a3c52-6d1e-4f7b-9a55-3f0c1de2a901"
	uidB = "5d1c9e70-2f4a-4c3b-8e66-7a9b0c1d2e3f"

	heading = "namespace,name,bytes,expires,grounds,protection,uid\n"
	rowA    = `team-a,train-data,1073741824,2030-01-02T03:04:05Z,"the name looks per-run, and no run has it",,` + uidA + "\n"
	rowB    = "team-b,'007,1024,2030-01-02T03:04:05Z,the run that made it is gone,," + uidB + "\n"
	clean   = heading + rowA + rowB
)

func claimsOf(list List) (claims []string) {
	for _, row := range list.Rows {
		claims = append(claims, strings.TrimSpace(fmt.Sprint(row.Key, " ", row.UID)))
	}
	return claims
}

func TestCSVHasBeenThroughASpreadsheet_ItNamesTheSameClaims(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"clean":                    clean,
		"semicolons":               "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"tabs, in UTF-16":          wide,
		"capitals":                 strings.ToUpper(clean),
		"CRLF and a BOM":           "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                       strings.ReplaceAll(clean, "\n", "\r"),
		"no last line break":       strings.TrimSpace(clean),
		"spaces":                   strings.ReplaceAll(clean, ",", " , "),
		"empty rows":               "\n,,,,,,\n" + heading + " \n" + rowA + ",,,,,,\n" + rowB + "\n\n",
		"a title":                  "Clean-up plan; by name,,,,,,\nName, Ada\n\"Due \"\"soon\"\"\"\n\n" + clean,
		"a title in Windows-1252":  "Pr\xfcfung\n" + clean,
		"a row commented out":      heading + rowA + "# team-c,save-model,1,,,," + uidA + "\n" + rowB,
		"two files joined":         heading + rowA + "uid,name,namespace\n" + uidB + ",007,team-b\n",
		"numbers and dates redone": strings.NewReplacer("1073741824", "1.07E+09", "2030-01-02T03:04:05Z", "2.1.2030 3:04").Replace(clean),
		"dates in words":           strings.ReplaceAll(clean, "2030-01-02T03:04:05Z", `"September 2, 2030 3:04 PM"`),
		"an empty column of theirs": "Decision,UID,\"Name\",Name Space,Storage Class\n" +
			"," + uidA + ",train-data,team-a,fast\n ," + uidB + ",007,team-b,\n",
	} {
		t.Run(name, func(t *testing.T) {
			list, err := Read(strings.NewReader(file))
			want := []string{"team-a/train-data " + uidA, "team-b/007 " + uidB}
			if got := claimsOf(list); err != nil || !slices.Equal(got, want) || list.Doubt != nil {
				t.Errorf("got %q, the doubt %v, and %v", got, list.Doubt, err)
			}
		})
	}
}

func TestListOfNames_EachFormCounts(t *testing.T) {
	for _, file := range []string{
		"a\nteam/b\npersistentvolumeclaim/c\n",
		"\ufeff# ours\r\n  A \r\n\r\n\"Team/b\"\r\nPVC/c,,",
		"NAME\na\nteam/b\npvc/c\n",
	} {
		list, err := Read(strings.NewReader(file))
		if got := claimsOf(list); err != nil || !slices.Equal(got, []string{"/a", "team/b", "/c"}) {
			t.Errorf("%q gives %q, %v", file, got, err)
		}
	}
}

func TestListHasTheWordKeep_ItIsARowOnlyIfAClaimCouldHaveThatName(t *testing.T) {
	list, err := Read(strings.NewReader("KEEP\na\nkeep\n"))
	if got := claimsOf(list); err != nil || !slices.Equal(got, []string{"/a", "/keep"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFileMayAskForAClaimToStay_ThereIsADoubt(t *testing.T) {
	with := func(column, cell string) string {
		return "namespace,name,uid," + column + "\nteam-a,train-data," + uidA + "," + cell
	}
	for want, file := range map[string]string{
		`line 3: someone has written "behalten" in the column "Owner says"`: "Owner says," + heading + "," + rowA + "behalten," + rowB,
		`line 3: someone has written "x" in column 8`:                       heading + rowA + strings.TrimSpace(rowB) + ",x\n",
		`line 2: someone has written "mine,\nask me"`:                       "note," + heading + "\"mine,\nask me\"," + rowA,
		`"#42" in the column "#"`:                                           "#," + heading + "#42," + rowA,
		`"kept" in the column "Reason"`:                                     "Reason," + heading + "kept," + rowA,
		`"2031-01-01" in the column "Expires"`:                              with("expires,Expires", "2030-01-01,2031-01-01"),
		`"after March 31" in`:                                               with("expires", "after March 31"),
		`"yes" in`:                                                          with("retain", "yes"),
		`"hold" in`:                                                         with("monthlyCost", "hold"),
		`"maybe" in`:                                                        with("monthlyCost", "maybe"),
		`"marketing, 2027" in`:                                              with("created", `"marketing, 2027"`),
		`"May" in`:                                                          with("bytes", "May"),
		`"?" in`:                                                            with("monthlyCost", "?"),
		`line 2: "keep" may ask`:                                            "a\nkeep\nb\n",
		`"mine" in`:                                                         with("pattern", "mine"),
		`"we need this" in`:                                                 with("grounds", "we need this"),
		`"in use" in`:                                                       with("state", "in use"),
		`"for the paper" in`:                                                with("reason", "for the paper"),
		`"please-keep" in`:                                                  with("runs", "please-keep"),
		`line 2: "# keep" may ask`:                                          "name\n# keep\na\n",
		`"KEEP" in`:                                                         with("runName", "KEEP"),
		`line 3: "1/2/2031" in the column "expires" is not a clear date`: heading + rowA + strings.Replace(rowB, "2030-01-02T03:04:05Z", "1/2/2031", 1),
		`line 2: "30/06/31" in the column "expires" is not a clear date`: strings.ReplaceAll(clean, "2030-01-02T03:04:05Z", "30/06/31"),
		`"47000" in the column "wouldExpire" is not a clear date`:        with("wouldExpire", "47000"),
		`line 3: someone has cleared its date`:                           heading + rowA + strings.Replace(rowB, "2030-01-02T03:04:05Z", "", 1),
		`line 1: "Still needed" may ask`:                                 "Still needed\n" + clean,
		`line 1: "Not before March" may ask`:                             "Not before March\n" + clean,
		`line 2: "# in use" may ask`:                                     "a\n# in use\nb\n",
		`line 3: "# Ada's" may ask`:                                      heading + rowA + "# Ada's\n" + rowB,
		`"in use" in the column "runs"`:                                  with("runs", "in use"),
		`line 1: "Claims to KEEP" may ask`:                               "Claims to KEEP\n" + clean,
		`line 3: "# don't touch these" may ask`:                          heading + rowA + "# don't touch these\n" + rowB,
		`line 2: "KEEP" may ask`:                                         "a\nKEEP\nb\n",
		"line 5: it repeats line 2":                                      clean + heading + rowA,
		"line 1: the column uid is missing":                              "namespace,name,bytes\nteam-a,train-data,1\n",
	} {
		list, err := Read(strings.NewReader(file))
		if err != nil || list.Doubt == nil || !strings.Contains(list.Doubt.Error(), want) {
			t.Errorf("want %q, got %v and %v", want, list.Doubt, err)
		}
	}
}

func TestStatusHasBeenThroughAGermanSpreadsheet_ThereIsNoDoubt(t *testing.T) {
	const file = "namespace;name;bytes;created;state;reason;runs;expires;retain;monthlyCost;uid\n" +
		"team-a;a;1,07E+09;2. Jan 2030;likely-leaked;shared-name;save-model-x7k2p retain-bcdfg;;FALSCH;5,00 €;" + uidA + "\n" +
		"team-a;b;1024;02.01.2030 03:04;expiring;expiring;;2030-01-02T03:04:05Z;WAHR;;" + uidB
	list, err := Read(strings.NewReader(file))
	if err != nil || list.Doubt != nil || list.Rows[0].Retain || !list.Rows[1].Retain || list.Rows[1].Expires.Year() != 2030 {
		t.Errorf("got %+v, %v", list, err)
	}
}

func TestDateCanBeReadInOneWay_TheRowHasIt(t *testing.T) {
	for cell, want := range map[string]string{
		"2031-03-14T18:17:30Z":      "2031-03-14 18:17:30",
		"2031-03-14 18:17:30Z":      "2031-03-14 18:17:30",
		"2031-03-14 18:17:30+00:00": "2031-03-14 18:17:30",
		"2031-03-14T18:17:30-0500":  "2031-03-14 23:17:30",
		"2031-03-14T18:17:30":       "2031-03-14 18:17:30",
		"2031-03-14 18:17 UTC":      "2031-03-14 18:17:00",
		"2031-03-14 18:17":          "2031-03-14 18:17:00",
		"3/14/2031 6:17:30 pm":      "2031-03-14 18:17:30",
		"14/03/2031 18:17":          "2031-03-14 18:17:00",
		"2031-03-14":                "2031-03-14 23:59:59",
		"3/14/2031 0:00":            "2031-03-14 23:59:59",
		"2031/3/14":                 "2031-03-14 23:59:59",
		"3/3/2031":                  "2031-03-03 23:59:59",
		"01.03.2031":                "2031-03-01 23:59:59",
		"1 March 2031":              "2031-03-01 23:59:59",
		`"Mar 1, 2031 12:00 AM"`:    "2031-03-01 23:59:59",
	} {
		for _, cells := range []string{cell + ",", "," + cell, "2030-01-01," + cell, cell + ",2030-01-01"} {
			list, err := Read(strings.NewReader("name,uid,expires,wouldExpire\ndata," + uidA + "," + cells))
			if err != nil || list.Doubt != nil || list.Rows[0].Expires.UTC().Format(time.DateTime) != want {
				t.Errorf("%s: got %+v, %v", cells, list, err)
			}
		}
	}
}

func TestFileIsAmbiguous_TheCauseAndTheLineAreNamed(t *testing.T) {
	for want, file := range map[string]string{
		"it names no claim":                       heading,
		"line 1 has several columns":              rowA + rowB,
		"line 1 names a claim, but stands above":  rowA + heading + rowB,
		`line 1: two columns are headed "name"`:   "Name," + heading + "x," + rowA,
		"line 4: it has text, but no name":        clean + "Total,,1073742848\n",
		`line 2: "" is not a namespace's name`:    heading + strings.TrimPrefix(rowA, "team-a"),
		`line 3: "" is not a UID`:                 heading + rowA + "team-b,cut-sho",
		`line 2: "train-data (keep)" is not a`:    heading + strings.Replace(rowA, "train-data", "train-data (keep)", 1),
		"line 2: it names two namespaces":         heading + strings.Replace(rowA, "train-data", "team-b/train-data", 1),
		"line 2: a quote opens here":              heading + strings.TrimSpace(rowB) + `,"mine` + "\n" + rowB,
		`line 2: "b # keep" is not a claim`:       "a\nb # keep\n",
		`line 1: "\x1b[2J" is not a claim`:        "\x1b[2J",
		"if it is a workbook, save it as CSV":     "PK\x03\x04\x14\x00",
		"more than 200000 lines, which is the li": strings.Repeat("a\n", MostLines+1),
	} {
		if list, err := Read(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) || len(list.Rows) > 0 {
			t.Errorf("want %q, got %d rows and %v", want, len(list.Rows), err)
		}
	}
}

// endless repeats one letter.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("a", len(p))), nil }

func TestInputNeverEnds_ItIsRefusedAtTheLimit(t *testing.T) {
	counted := &io.LimitedReader{R: endless{}, N: 2 * MostBytes}
	_, err := Read(counted)
	if err == nil || !strings.Contains(err.Error(), "larger than 128 MiB") || counted.N < MostBytes-1 {
		t.Errorf("got %v, with %d bytes unread", err, counted.N)
	}
}
