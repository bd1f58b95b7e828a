package pgtypes

import (
	"math/big"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const maxQuotientPlaces = 1000

// QuotientPlaces is how many places PostgreSQL keeps of a quotient of finite numerics in canonical text, if the
// operands show no more: enough for 16 digits, by a guess from the first digits of both in base 10000.
func QuotientPlaces(dividend, divisor string) int {
	const leastDigits = 16
	weight, digit := LeadingGroup(dividend)
	divisorWeight, divisorDigit := LeadingGroup(divisor)
	weight -= divisorWeight
	if digit <= divisorDigit {
		weight--
	}
	return min(max(leastDigits-4*weight, 0), maxQuotientPlaces)
}

// LeadingGroup returns a numeric's first digit in base 10000, and the power of 10000 that it counts.
func LeadingGroup(numeric string) (weight, digit int) {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(numeric, "-"), ".")
	weight = (len(whole) - 1) / 4
	for at := len(whole) - 4*(weight+1); at < len(whole)+len(fraction); at += 4 {
		if digit = groupAt(whole, fraction, at); digit != 0 {
			return weight, digit
		}
		weight--
	}
	return 0, 0
}

// groupAt reads four of a numeric's digits, with zeros beyond both ends.
func groupAt[Text string | []byte](whole, fraction Text, at int) (group int) {
	for i := at; i < at+4; i++ {
		group *= 10
		if 0 <= i && i < len(whole) {
			group += int(whole[i] - '0')
		} else if i >= 0 && i-len(whole) < len(fraction) {
			group += int(fraction[i-len(whole)] - '0')
		}
	}
	return group
}

// AppendQuotient divides finite numerics in canonical text as PostgreSQL does.
func AppendQuotient(buf []byte, dividend, divisor string) ([]byte, error) {
	nWhole, nFraction, _ := strings.Cut(strings.TrimPrefix(dividend, "-"), ".")
	dWhole, dFraction, _ := strings.Cut(strings.TrimPrefix(divisor, "-"), ".")
	places := max(QuotientPlaces(dividend, divisor), len(nFraction), len(dFraction))
	var n, d big.Int
	// One more place decides the rounding.
	n.SetString(nWhole+nFraction+strings.Repeat("0", places+1+len(dFraction)-len(nFraction)), 10)
	d.SetString(dWhole+dFraction, 10)
	if d.Sign() == 0 {
		return buf, sqlstate.Errorf(sqlstate.DivisionByZero, "division by zero")
	}
	start := len(buf)
	if strings.HasPrefix(dividend, "-") != strings.HasPrefix(divisor, "-") {
		buf = append(buf, '-')
	}
	return Rescale(PlacePoint(n.Quo(&n, &d).Append(buf, 10), len(buf), places+1), start, places), nil
}
