package ownerref

import (
	"strings"
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	const day, invalid = 24 * time.Hour, -1
	for value, want := range map[string]time.Duration{
		"0": 0, "90m": 90 * time.Minute, " 90M\r\n": 90 * time.Minute, "72H": 3 * day, "7d": 7 * day, "2w": 14 * day, "1d12h": 36 * time.Hour,
		"7 days": 7 * day, "2 Weeks": 14 * day, "1 day 12 hours": 36 * time.Hour, "7days": 7 * day, "7 d": 7 * day, "1 year": 365 * day,
		"1500ms": 2 * time.Second, "6min": 6 * time.Minute, "5 minutes": 5 * time.Minute, "13m": 13 * time.Minute, "1m30s": 90 * time.Second, "1h5m": 65 * time.Minute,
		"": invalid, "7": invalid, "-1h": invalid, "1.5d": invalid, "1 2d": invalid, "forever": invalid, "999999999999d": invalid,
		"1m": invalid, "6m": invalid, "6M": invalid, "12 m": invalid, "06m": invalid, "1y6m": invalid, "15M": invalid, "18M": invalid,
		"6 months": invalid, "1 month": invalid, "6mo": invalid, "3 mons": invalid,
	} {
		t.Run(value, func(t *testing.T) {
			if got, err := ParseDuration(value); (err != nil) != (want == invalid) || err == nil && got != want {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
}

func TestLengthMayMeanMonths_TheMessageOffersBothReadings(t *testing.T) {
	if got := (Retention{For: "6m"}).Problem(); !strings.HasSuffix(got, `"6m" may mean minutes or months; write 6min or 180d`) {
		t.Errorf("got %q", got)
	}
}

func TestLengthIsMistypedAtAdmission(t *testing.T) {
	typo := Retention{For: "soon"}
	for name, row := range map[string]struct {
		change func(*Creation)
		want   Reason
	}{
		"on the claim":                      {func(c *Creation) { c.Claim.Retention = typo }, InvalidPolicy},
		"on the step":                       {func(c *Creation) { c.Pod.Retention = typo }, InvalidPolicy},
		"on the Workflow":                   {func(c *Creation) { c.Workflow.Retention = typo }, InvalidPolicy},
		"on the Namespace":                  {func(c *Creation) { c.Namespace.Retention = typo }, Tethered},
		"the claim overrules a value":       {func(c *Creation) { c.Claim.Retention.For, c.Workflow.Retention = "1d", typo }, Tethered},
		"but not a key, of unknown meaning": {func(c *Creation) { c.Claim.Retention.For, c.Pod.Retention.WrongKey = "1d", "pvc-tether/keepfor" }, InvalidPolicy},
	} {
		c := creation()
		row.change(&c)
		if got := Decide(c).Reason; got != row.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
