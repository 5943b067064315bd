// Package price turns sizes into monthly costs.
package price

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
)

// anyClass is the key of the price for classes that have none of their own. No class can have this name.
const anyClass = "*"

// List is the value of --price-per-gib: what one GiB costs a month, by storage class.
type List map[string]float64

// String is empty, since the flag has no default.
func (List) String() string { return "" }

// Type names the value in help.
func (List) Type() string { return "prices" }

// Set adds prices to the list.
func (p List) Set(value string) error {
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

// Of is the monthly cost of a disk, or nil if its class has no price.
func (p List) Of(bytes int64, class string) *Money {
	for _, key := range []string{class, anyClass} {
		if price, given := p[key]; given {
			return new(Money(float64(bytes) / (1 << 30) * price))
		}
	}
	return nil
}

// Warnings catch a mistyped class, which would make the totals wrong without a sign.
func (p List) Warnings(classes sets.Set[string]) []string {
	var unpriced, warnings []string
	for _, class := range sets.List(classes) {
		if len(p) > 0 && p.Of(0, class) == nil {
			unpriced = append(unpriced, cmp.Or(class, "(no class)"))
		}
	}
	if len(unpriced) > 0 {
		warnings = append(warnings, "the costs leave out these classes, which have no price: "+display.Some(unpriced))
	}
	if unused := sets.KeySet(p).Delete(anyClass).Difference(classes); unused.Len() > 0 {
		warnings = append(warnings, "nothing listed has these priced classes: "+display.Text(display.Some(sets.List(unused))))
	}
	return warnings
}

// Money is rounded only as it is printed, so that totals do not add up errors.
type Money float64

func (m Money) rounded() float64 { return math.Round(float64(m)*100) / 100 }

// MarshalJSON rounds to two decimals.
func (m Money) MarshalJSON() ([]byte, error) { return json.Marshal(m.rounded()) }

// String is empty for nil, which stands for an unknown cost.
func (m *Money) String() string {
	if m == nil {
		return ""
	}
	return fmt.Sprintf("%.2f", m.rounded())
}

// Plus leaves out an unknown cost.
func (m *Money) Plus(other *Money) *Money {
	if other == nil {
		return m
	}
	return new(ptr.Deref(m, 0) + *other)
}
