package runnerdef

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Setting is an engine setting as typed.
type Setting struct {
	Name string `json:"name"`
	// Value is a string's content if Quoted, or else a number with its sign,
	// true or false.
	Value  string `json:"value"`
	Quoted bool   `json:"quoted,omitempty"`
}

// Literal is the value as SQL, with its secrets masked.
func (s Setting) Literal() string {
	if s.Name == ThrottleSetting && s.Quoted {
		return sqllex.QuoteString(secrets.Mask(s.Value))
	}
	if s.Quoted {
		return sqllex.QuoteString(s.Value)
	}
	return s.Value
}

func (s Setting) invalid(want string) error {
	return s.fail(cherr.BadArguments, want)
}

func (s Setting) fail(code cherr.Code, want string) error {
	return cherr.Errorf(code, "The setting '%s' of a QueryRunner table must be %s, not %s", s.Name, want, s.Literal())
}

func (s Setting) text() (string, error) {
	if !s.Quoted {
		return "", s.fail(cherr.BadGet, "a string in quotes")
	}
	return s.Value, nil
}

func (s Setting) oneOf(words ...string) (string, error) {
	text, err := s.text()
	if err == nil && !slices.Contains(words, text) {
		last := len(words) - 1
		err = s.invalid(fmt.Sprintf("'%s' or '%s'", strings.Join(words[:last], "', '"), words[last]))
	}
	return text, err
}

// read takes one SELECT that changes nothing, or no text at all.
func (s Setting) read() (string, error) {
	text, err := s.text()
	if err != nil || text == "" {
		return "", err
	}
	if sqlkind.Verb(text, sqllex.ClickHouse) != "SELECT" || !sqlkind.IsRead(text, sqllex.ClickHouse) {
		return "", s.invalid("one SELECT that changes nothing")
	}
	return text, nil
}

func (s Setting) flag() (bool, error) {
	switch strings.ToLower(s.Value) {
	case "1", "true":
		return true, nil
	case "0", "false":
		return false, nil
	}
	return false, s.invalid("0 or 1")
}

// factor reads a rate or a speed. The bounds keep every delay that it yields
// within a time.Duration.
func (s Setting) factor() (float64, error) {
	value, err := strconv.ParseFloat(s.Value, 64)
	if err != nil {
		return 0, s.fail(cherr.CannotParseInputAssertionFailed, "a number")
	}
	if value != 0 && !(value >= 1e-6 && value <= 1e9) {
		return 0, s.invalid("0, or a number from 0.000001 to 1000000000")
	}
	return value, nil
}

func (s Setting) integer(lowest, highest uint64) (uint64, error) {
	read := s.bareInteger
	if s.Quoted {
		read = s.quotedInteger
	}
	value, err := read()
	if err == nil && (value < lowest || value > highest) {
		err = s.invalid(fmt.Sprintf("from %d to %d", lowest, highest))
	}
	return value, err
}

// bareInteger drops a fraction, as ClickHouse does.
func (s Setting) bareInteger() (uint64, error) {
	if truth := slices.Index([]string{"false", "true"}, strings.ToLower(s.Value)); truth >= 0 {
		return uint64(truth), nil
	}
	for _, base := range []int{10, 0} {
		if value, err := strconv.ParseUint(strings.TrimPrefix(s.Value, "+"), base, 64); err == nil {
			return value, nil
		}
	}
	if value, err := strconv.ParseFloat(s.Value, 64); err == nil && value >= 0 && value < math.MaxUint64 {
		return uint64(value), nil
	}
	return 0, s.fail(cherr.CannotConvertType, "an unsigned integer")
}

// quotedInteger takes ClickHouse's size suffixes: '1K' is 1000, '1Ki' is 1024.
func (s Setting) quotedInteger() (uint64, error) {
	digits, binary := strings.CutSuffix(strings.TrimPrefix(s.Value, "+"), "i")
	step, scale := uint64(1000), uint64(1)
	if binary {
		step = 1024
	}
	if digits != "" {
		if power := strings.Index("KMGT", strings.ToUpper(digits[len(digits)-1:])); power >= 0 {
			digits = digits[:len(digits)-1]
			for range power + 1 {
				scale *= step
			}
		}
	}
	value, err := strconv.ParseUint(digits, 10, 64)
	overflow, value := bits.Mul64(value, scale)
	if err != nil || overflow != 0 || binary && scale == 1 {
		return 0, s.fail(cherr.CannotParseInputAssertionFailed, "an unsigned integer")
	}
	return value, nil
}
