package claimlist

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// This file reads the date that a row has promised its claim, however a spreadsheet or a person has written it.

var dateHeadings = []string{"expires", "wouldexpire"}

// No layout has a year of two digits, which could stand first or last.
var (
	dayLayouts = []string{
		"2006-1-2", "2006/1/2", "2.1.2006", "1/2/2006", "2/1/2006", "1-2-2006", "2-1-2006",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2, 2006", "January 2, 2006",
	}
	clockLayouts = []string{"", " 15:04", " 15:04 UTC", " 15:04:05", " 15:04:05Z07:00", " 15:04:05Z0700", " 3:04 PM", " 3:04:05 PM"}
)

// isoT stands between the day and the time in 2030-01-02T03:04.
var isoT = regexp.MustCompile(`(\d)T(\d)`)

// dateIn is zero unless a cell can be read in exactly one way. 1/2/2030 could be two different days.
func dateIn(cell string) time.Time {
	cell = strings.ToUpper(cell)
	if date, err := time.Parse(time.RFC3339, cell); err == nil {
		return date
	}
	cell = isoT.ReplaceAllString(cell, "$1 $2")
	var readings []time.Time
	for _, day := range dayLayouts {
		for _, clock := range clockLayouts {
			if date, err := time.Parse(day+clock, cell); err == nil {
				readings = append(readings, withItsWholeDay(date))
			}
		}
	}
	if readings = slices.CompactFunc(readings, time.Time.Equal); len(readings) != 1 {
		return time.Time{}
	}
	return readings[0]
}

// withItsWholeDay takes midnight for a day without a time, as a spreadsheet writes one. A claim that is promised a day has all of it.
func withItsWholeDay(date time.Time) time.Time {
	if date.Format(time.TimeOnly) == "00:00:00" {
		return date.Add(24*time.Hour - time.Second)
	}
	return date
}

// latestDate is zero if a row has none. It doubts a date that may give the claim more time than we can read from it.
func (t *table) latestDate(r record) (latest time.Time) {
	const remedy = "Write it as YEAR-MONTH-DAY, or delete the row if the claim is to stay"
	for i, cell := range r.cells {
		if !slices.Contains(dateHeadings, t.header.heading(i)) || !hasText(cell) {
			continue
		}
		switch date := dateIn(plain(cell)); {
		case date.IsZero():
			t.doubt(r.line, "%.80q in %s is not a clear date. %s", strings.TrimSpace(cell), t.header.nameOfColumn(i), remedy)
		case date.After(latest):
			latest = date
		}
	}
	if t.header.isOfAPlan && t.header.has("expires") && latest.IsZero() {
		t.doubt(r.line, "someone has cleared its date. %s", remedy)
	}
	return latest
}
