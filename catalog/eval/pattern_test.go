package eval

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func madeOf(pieces ...string) *rapid.Generator[[]string] {
	return rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 7)
}

func TestLikeAgreesWithItsRegularExpression(t *testing.T) {
	meanings := map[string]string{"a": "a", "é": "é", "%": ".*", "_": ".", `\%`: "%", `\_`: "_", `\\`: `\\`, `\a`: "a"}
	rapid.Check(t, func(t *rapid.T) {
		pieces := madeOf("a", "é", "%", "_", `\%`, `\_`, `\\`, `\a`).Draw(t, "pattern")
		meaning := regexp.MustCompile(
			"(?s)^" + strings.Join(mapped(pieces, func(piece string) string { return meanings[piece] }), "") + "$")
		for range 30 {
			text := strings.Join(madeOf("a", "a", "é", "%", "_", `\`, "\n").Draw(t, "text"), "")
			if got := Detached().like(text, strings.Join(pieces, "")); got != meaning.MatchString(text) {
				t.Fatalf("%q LIKE %q is %v", text, pieces, got)
			}
		}
	})
}

func TestMatchesThatCanBeCancelledAreTheLibrarys(t *testing.T) {
	isEmpty := func(offsets []int) bool { return offsets[0] == offsets[1] }
	rapid.Check(t, func(t *rapid.T) {
		pieces := madeOf("a", "é", "(a|b)", "(b)?", "a*", `\b`, "^", "$", "(?m:^)", ".", "|").Draw(t, "pattern")
		p := &pattern{Regexp: regexp.MustCompile(strings.Join(pieces, ""))}
		for range 30 {
			text := strings.Join(madeOf("a", "b", "é", " ", "\n").Draw(t, "text"), "")
			got := slices.DeleteFunc(slices.Collect(Detached().allMatches(p, text)), isEmpty)
			want := slices.DeleteFunc(p.FindAllStringSubmatchIndex(text, -1), isEmpty)
			if !slices.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("%s in %q: got %v, want %v", p, text, got, want)
			}
		}
	})
}
