package console

import (
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// formats are the functions that templates may call.
var formats = template.FuncMap{
	"number": humanize.Comma, "amount": amount, "bytes": humanize.IBytes, "counted": counted, "share": share,
	"span": span, "millis": millis, "rate": rate, "since": time.Since, "moment": moment, "relative": relative,
	"clock": clock, "clip": clip, "sentence": sentence,
	"sentences": sentences, "shownError": shownError, "waitsFor": waitsFor,
	"stateBadge": stateBadge, "runnerURL": runnerURL, "scheduleURL": scheduleURL, "jobURL": jobURL,
}

func amount(n uint64) string { return humanize.Comma(int64(min(n, math.MaxInt64))) }

// share is how many percent a part is of a whole.
func share(part, whole uint64) int { return int(100 * min(float64(part)/float64(max(whole, 1)), 1)) }

// counted writes a number with its noun.
func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// span writes a duration in its two largest units.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return twoUnits(d, time.Minute, "min", time.Second, "s")
	case d < day:
		return twoUnits(d, time.Hour, "h", time.Minute, "min")
	}
	return twoUnits(d, day, "d", time.Hour, "h")
}

func twoUnits(d, large time.Duration, largeName string, small time.Duration, smallName string) string {
	text := fmt.Sprintf("%d %s", d/large, largeName)
	if rest := d % large / small; rest > 0 {
		text += fmt.Sprintf(" %d %s", rest, smallName)
	}
	return text
}

// seconds stays within what a Duration holds.
func seconds(s float64) time.Duration { return time.Duration(min(s, 9e9) * float64(time.Second)) }

func millis(ms float64) string { return span(seconds(ms / 1000)) }

// rate picks the unit in which there is at least one.
func rate(perSecond float64) string {
	value, unit := perSecond, "/s"
	switch {
	case perSecond > 0 && perSecond < 1.0/60:
		value, unit = perSecond*3600, "/h"
	case perSecond > 0 && perSecond < 1:
		value, unit = perSecond*60, "/min"
	}
	if value >= 10 {
		return humanize.Comma(int64(math.Round(value))) + unit
	}
	return strconv.FormatFloat(value, 'g', 2, 64) + unit
}

func moment(t time.Time) string { return t.UTC().Format(time.DateTime) }

func clock(t time.Time) string { return t.UTC().Format(time.TimeOnly) }

func relative(t time.Time) string {
	if d := time.Until(t); d > 0 {
		return "in " + span(max(d, time.Second))
	}
	return span(max(time.Since(t), time.Second)) + " ago"
}

// clip cuts a text to about so many bytes.
func clip(limit int, text string) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "\ufffd")
}

// sentence gives a message a capital and a full stop.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

// sentences cuts a text after its first one.
func sentences(text string) (cut struct{ First, Rest string }) {
	first, rest, _ := strings.Cut(text, ". ")
	cut.First, cut.Rest = sentence(first), rest
	return cut
}
