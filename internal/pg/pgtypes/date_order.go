package pgtypes

import (
	"strings"
	"time"
)

// DateOrder says how to read a date such as 03/04/2024.
type DateOrder uint8

// The orders. EitherOrder takes the one reading that is a date, and refuses
// to choose between two.
const (
	EitherOrder DateOrder = iota
	MonthFirst
	DayFirst
	YearFirst
)

// DateOrderNamed returns the order that DateStyle calls name, or else EitherOrder.
func DateOrderNamed(name string) DateOrder {
	return map[string]DateOrder{"MDY": MonthFirst, "DMY": DayFirst, "YMD": YearFirst}[strings.ToUpper(name)]
}

// ParseMomentInStyle is ParseMoment in the order of the setting DateStyle, such as "ISO, MDY".
// So a date such as 18/01/2024 is an error where the month comes first.
func ParseMomentInStyle(oid OID, text, dateStyle string, zone *time.Location) (Moment, error) {
	_, order, _ := strings.Cut(dateStyle, ", ")
	return ParseMoment(oid, text, DateOrderNamed(order), zone)
}

// settle decides which of the numbers are the year, the month and the day.
func (p *momentParser) settle(order DateOrder) {
	first, second, third := p.numbers[0], p.numbers[1], p.numbers[2]
	yearOf := yearOf
	if p.bc {
		yearOf = digitsToInt
	}
	switch {
	case p.month != absent && len(first) > 2:
		p.year, p.day = yearOf(first), digitsToInt(second)
	case p.month != absent:
		p.year, p.day = yearOf(second), digitsToInt(first)
	case len(first) > 2, order == YearFirst:
		p.year, p.month, p.day = yearOf(first), digitsToInt(second), digitsToInt(third)
	default:
		p.year, p.month, p.day = yearOf(third), digitsToInt(first), digitsToInt(second)
		if order == EitherOrder {
			p.inferOrder()
		}
		if order == DayFirst || p.Inferred == DayFirst {
			p.month, p.day = p.day, p.month
		}
	}
}

// inferOrder finds the one order in which three numbers, the first of them short, are a date.
func (p *momentParser) inferOrder() {
	first, second, third := digitsToInt(p.numbers[0]), digitsToInt(p.numbers[1]), digitsToInt(p.numbers[2])
	mayStartWithYear := len(p.numbers[0]) == 2 && len(p.numbers[2]) <= 2 && second <= 12 && 1 <= third && third <= 31
	switch {
	case mayStartWithYear && first != third:
		p.require(false, twoReadings)
	case first > 12:
		p.Inferred = DayFirst
	case second > 12:
		p.Inferred = MonthFirst
	default:
		p.require(first == second, twoReadings)
	}
}
