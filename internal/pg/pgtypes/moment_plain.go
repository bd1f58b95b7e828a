package pgtypes

import "time"

// plainMoment reads the spellings that programs write, which are nearly all
// that there are: a date, maybe a time, and maybe Z or an offset in hours.
func plainMoment(s string) (m Moment, ok bool) {
	if len(s) < len("2006-01-02") || s[4] != '-' || s[7] != '-' {
		return m, false
	}
	century, year := pair(s), pair(s[2:])
	m.Days, ok = dayNumber(century*100+year, pair(s[5:]), pair(s[8:]))
	if ok = ok && century|year > 0; !ok || len(s) == len("2006-01-02") {
		return m, ok
	}
	if len(s) < len("2006-01-02 15:04:05") || s[10] != ' ' && s[10] != 'T' || s[13] != ':' || s[16] != ':' {
		return m, false
	}
	hour, minute, second, nanos := pair(s[11:]), pair(s[14:]), pair(s[17:]), 0
	if s = s[19:]; s != "" && s[0] == '.' {
		nanos, s = cutNanos(s[1:])
	}
	m.Nanos, m.HasOffset = int64((hour*60+minute)*60+second)*1e9+int64(nanos), s != ""
	if len(s) == len("+07") && (s[0] == '+' || s[0] == '-') && uint(pair(s[1:])) <= 15 {
		m.Offset = int64(pair(s[1:])) * 3600
		if s[0] == '-' {
			m.Offset = -m.Offset
		}
	} else if s != "" && s != "Z" {
		return m, false
	}
	return m, uint(hour) < 24 && uint(minute) < 60 && uint(second) < 60
}

// pair reads two digits, and gives -1 for anything else.
func pair(s string) int {
	if !isDigit(s[0]) || !isDigit(s[1]) {
		return -1
	}
	return int(s[0]-'0')*10 + int(s[1]-'0')
}

// cutNanos reads the digits after the point in a number of seconds.
func cutNanos(text string) (nanos int, rest string) {
	fraction, rest := cutDigits(text)
	nanos = digitsToInt(fraction[:min(len(fraction), 9)])
	for range 9 - len(fraction) {
		nanos *= 10
	}
	return nanos, rest
}

// dayNumber returns a date as days since the Unix epoch, if there is such a date.
func dayNumber(year, month, day int) (days int64, exists bool) {
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return date.Unix() / SecondsPerDay, 1 <= month && month <= 12 &&
		1 <= day && day <= 31 && (day <= 28 || date.Day() == day)
}
