package sem

import (
	"regexp"
	"testing"
)

func TestCommonPatternsCanCapture(t *testing.T) {
	for _, pattern := range []string{
		`^\s+|\s+$`, `\d+(\.\d+)?`, `^https?://(?:www\.)?([^/]+)/.*$`, `<.*?>`, `"(.*?)"`, `(\w+)@(\w+)\.com`,
		`[\W_]+`, `[\s\S]*`, `jan|january|june`, `\yoff\y`, `\w{1,255}`, `(\d{1,3}\.){3}\d{1,3}`,
	} {
		if _, err := CapturingRegexp(pattern, "i"); err != nil {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

// A pattern that is accepted must take the longest match, which Go can also be asked for.
func FuzzCapturingRegexp(f *testing.F) {
	for _, pattern := range []string{
		`a|ab`, `a*(ab)?`, `(a)|(ab)`, `ab$|a|ab`, `(a|ab)(c|bcd)?`, `b?(bc|c)?`, `[\W]\x61`,
	} {
		f.Add(pattern, "aabcd")
		f.Add(pattern, "abc")
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		converted, err := CapturingRegexp(pattern, "")
		if err != nil {
			return
		}
		plain, _ := MatchingRegexp(pattern, "")
		if shortest, _ := prefersShortest(plain.Tree); shortest {
			return
		}
		longest := regexp.MustCompile(plain.Text)
		longest.Longest()
		if got, want := regexp.MustCompile(converted.Text).FindString(text), longest.FindString(text); got != want {
			t.Errorf("%q, as %q, takes %q of %q; want %q", pattern, converted.Text, got, text, want)
		}
	})
}

func FuzzFormats(f *testing.F) {
	f.Add(`%s %2$I %% "a\"b" FMDDth FM9,990.09`)
	f.Fuzz(func(t *testing.T, format string) {
		items, _ := SplitFormat(format, 2)
		for _, item := range items {
			if item.Verb != 0 && item.Argument != 1 && item.Argument != 2 {
				t.Errorf("%q asks for argument %d", format, item.Argument)
			}
		}
		if pieces := SplitDateFormat(format); len(pieces) > len(format) {
			t.Errorf("%q has %d pieces", format, len(pieces))
		}
		if number, _ := ReadNumberFormat(format); number.LeastDigits > number.Digits {
			t.Errorf("%q is read as %+v", format, number)
		}
	})
}
