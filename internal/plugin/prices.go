package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
)

// anyClass is the key of the price for classes that have none of their own. No class can have this name.
const anyClass = "*"

// prices is the value of --price-per-gib: what one GiB costs a month, by storage class.
type prices map[string]float64

func (prices) String() string { return "" }

func (prices) Type() string { return "prices" }

func (p prices) Set(value string) error {
	for i, entry := range strings.Split(value, ",") {
		class, amount, hasClass := strings.Cut(entry, "=")
		if !hasClass {
			class, amount = anyClass, entry
		}
		price, err := strconv.ParseFloat(strings.TrimSpace(amount), 64)
		if class = strings.ToLower(strings.TrimSpace(class)); err != nil || price < 0 || price > 1e9 || math.IsNaN(price) {
			return fmt.Errorf("%q is not a price; write 0.10, or CLASS=0.10", entry)
		}
		// 0,10 and fast=0,17 must not pass for two prices.
		if i > 0 && !hasClass && !strings.Contains(entry, ".") {
			return errors.New("write a price with a point, as in 0.10")
		}
		p[class] = price
	}
	return nil
}

// of is the monthly cost of a disk, or nil if its class has no price.
func (p prices) of(bytes int64, class string) *money {
	for _, key := range []string{class, anyClass} {
		if price, given := p[key]; given {
			return new(money(float64(bytes) / (1 << 30) * price))
		}
	}
	return nil
}

// money is rounded only as it is printed, so that totals do not add up errors.
type money float64

func (m money) rounded() float64 { return math.Round(float64(m)*100) / 100 }

func (m money) MarshalJSON() ([]byte, error) { return json.Marshal(m.rounded()) }

func (m *money) String() string {
	if m == nil {
		return ""
	}
	return fmt.Sprintf("%.2f", m.rounded())
}

func (m *money) plus(other *money) *money {
	if other == nil {
		return m
	}
	return new(ptr.Deref(m, 0) + *other)
}
