package sqllex_test

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestTokens(t *testing.T) {
	for _, c := range []struct {
		rules sqllex.Rules
		text  string
		want  []string
	}{
		{sqllex.Standard, `'a\'; DROP t --'`, []string{`a\`, ";", "DROP", "t"}},
		{sqllex.Backslash, `'a\'; DROP t --'`, []string{`a'; DROP t --`}},
		{sqllex.ClickHouse, `'a\\' 'b''c' "d\"e"`, []string{`a\`, "b'c", `d"e`}},
		{sqllex.Standard, `E'\101\x42\u00e9\ud83d\ude00\q\'' U&'\0041\+01F600\\'`, []string{"ABé😀q'", `A😀\`}},
		{sqllex.Standard, "$a$ $$ ' $a$ $1 a$b \"x\"\"y\" `p\\`q`", []string{" $$ ' ", "$1", "a$b", `x"y`, "p`q"}},
		{sqllex.Standard, "a /* 1 /* 2 */ 3 */ b -- c\nd # e", []string{"a", "b", "d", "#", "e"}},
		{sqllex.ClickHouse, "a # b\nc // d\n‘x;y’ “z”", []string{"a", "c", "x;y", "z"}},
		{
			sqllex.Standard, "t.1.2 .5 1.e-3 0x1F 1_000 1st",
			[]string{"t", ".", "1", ".", "2", ".5", "1.e-3", "0x1F", "1_000", "1st"},
		},
		{sqllex.Standard, "a::b->>c!~*d<=-1", []string{"a", "::", "b", "->>", "c", "!~*", "d", "<=", "-", "1"}},
	} {
		tokens, err := sqllex.Tokens(c.text, c.rules)
		if err != nil {
			t.Fatalf("%s: %v", c.text, err)
		}
		var got []string
		for _, token := range tokens {
			got = append(got, token.Value())
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s:\n%s", c.text, diff)
		}
	}
}

func TestUnterminatedTextIsPlacedAndNotRepeated(t *testing.T) {
	for _, text := range []string{"é 'secret", `é "secret`, "é /* secret /* */", "é $x$secret$", `é E'secret\'`} {
		_, err := sqllex.Tokens(text, sqllex.Standard)
		if err == nil {
			t.Fatalf("%s: no error", text)
		}
		if report := sqlstate.Of(err); report.Code != sqlstate.SyntaxError ||
			report.Position != 3 || strings.Contains(report.Message, "secret") {
			t.Errorf("%s: %+v", text, report)
		}
	}
}

func TestStringsMeanWhatTheyDoToClickHouse(t *testing.T) {
	node := testnode.Start(t, testnode.Options{})
	literals := []string{`'\x41\xff'`, `'a''b'`, "$t$a\\'$t$", "‘a\\’"}
	for c := byte(1); c < 127; c++ {
		if c != 'x' {
			literals = append(literals, `'<\`+string(c)+`>'`)
		}
	}
	random := rapid.SliceOf(rapid.Byte())
	for seed := range 100 {
		literals = append(literals, sqllex.QuoteString(string(random.Example(seed))))
	}
	answers := strings.Split(
		node.Query(t, "SELECT concat('=', lower(hex(arrayJoin(["+strings.Join(literals, ", ")+"]))))"), "\n")
	for i, literal := range literals {
		scanner := sqllex.NewScanner(literal, sqllex.ClickHouse)
		if got := "=" + hex.EncodeToString([]byte(scanner.Next().Value())); got != answers[i] {
			t.Errorf("%q: got %s, ClickHouse has %s", literal, got, answers[i])
		}
	}
}

// FuzzShortcuts holds that the quick ways through lists end where the tokens do.
func FuzzShortcuts(f *testing.F) {
	for _, seed := range []string{`('a', 'b''c'), ('d\'),('e')`, `( 'a' ) , ('b`, `('a',)`, `('a'),--('b')`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, rules := range []sqllex.Rules{sqllex.Standard, sqllex.Backslash, sqllex.ClickHouse} {
			quick, slow := sqllex.NewCursor(text, rules), sqllex.NewCursor(text, rules)
			if values, found := quick.AcceptStrings(nil, 3); found {
				var want []string
				for slow.Token.Start < quick.Token.Start {
					if token := slow.Take(); token.Kind == sqllex.String {
						want = append(want, token.Value())
					}
				}
				if !slices.Equal(values, want) {
					t.Fatalf("took %q, want %q", values, want)
				}
			}
			if quick != slow {
				t.Fatalf("stopped at %+v, want %+v", quick, slow)
			}

			scanner := sqllex.NewScanner(text, rules)
			end := scanner.SkipLists(len(text))
			slow = sqllex.NewCursor(text, rules)
			for slow.Token.Kind == sqllex.String && slow.Token.Text[0] == '\'' || slow.Token.IsAny("(", ")", ",") {
				if slow.Taken == end {
					break // at a comment
				}
				slow.Take()
			}
			if next := scanner.Next(); slow.Taken != end || next != slow.Token {
				t.Fatalf("skipped to %d and %+v, want %+v", end, next, slow)
			}
		}
	})
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{`SELECT 'a\'', "b", $1 /* c */ -- d`, "E'\\ud83d' U&'\\+' $$x$$ ‘y’ 0x1p-3 `\\x4`"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, rules := range []sqllex.Rules{sqllex.Standard, sqllex.Backslash, sqllex.ClickHouse} {
			scanner, end := sqllex.NewScanner(text, rules), 0
			for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
				if token.Start < end || token.Text == "" || text[token.Start:token.End()] != token.Text ||
					len(token.Value()) > 2*len(token.Text) {
					t.Fatalf("bad token %+v after %d", token, end)
				}
				end = token.End()
			}
		}
		for _, quoted := range []string{sqllex.QuoteString(text), sqllex.QuoteName(text)} {
			if tokens, err := sqllex.Tokens(quoted, sqllex.ClickHouse); err != nil ||
				len(tokens) != 1 || tokens[0].Value() != text {
				t.Fatalf("%s reads back as %+v, %v", quoted, tokens, err)
			}
		}
	})
}
