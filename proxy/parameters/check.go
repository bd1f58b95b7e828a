package parameters

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// errUnsupported marks a value that PostgreSQL takes and we cannot honour.
var errUnsupported = errors.New("clickrunner supports only")

func unsupported(choice string) error { return fmt.Errorf("%w %s", errUnsupported, choice) }

func anyText(value string) (string, error) { return value, nil }

// printable keeps a name fit for logs and tables, as PostgreSQL does.
func printable(value string) (string, error) {
	name := []byte(value[:min(len(value), 63)])
	for i, c := range name {
		if c < ' ' || c > '~' {
			name[i] = '?'
		}
	}
	return string(name), nil
}

func boolean(value string) (string, error) {
	switch strings.ToLower(value) {
	case "on", "true", "t", "yes", "y", "1":
		return "on", nil
	case "off", "false", "f", "no", "n", "0":
		return "off", nil
	}
	return "", errors.New("use on or off")
}

func oneOf(choices ...string) check {
	return func(value string) (string, error) {
		if value = strings.ToLower(value); slices.Contains(choices, value) {
			return value, nil
		}
		return "", fmt.Errorf("use one of: %s", strings.Join(choices, ", "))
	}
}

func only(choice string) check {
	return func(value string) (string, error) {
		if strings.EqualFold(value, choice) {
			return choice, nil
		}
		return "", unsupported(choice)
	}
}

func integer(least, most int) check {
	return func(value string) (string, error) {
		number, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil || number < least || number > most {
			return "", fmt.Errorf("use a whole number from %d to %d", least, most)
		}
		return strconv.Itoa(number), nil
	}
}

func encoding(value string) (string, error) {
	if charset, found := pgcharset.ForSession(value); found {
		return charset.Name, nil
	}
	return "", errors.New("use one of PostgreSQL's encodings, such as UTF8, LATIN1 or WIN1252")
}

func intervalStyle(value string) (string, error) {
	style, err := oneOf("postgres", "iso_8601", "postgres_verbose", "sql_standard")(value)
	if style == "postgres_verbose" || style == "sql_standard" {
		return "", unsupported("postgres and iso_8601")
	}
	return style, err
}

func dateStyle(value string) (string, error) {
	order := "MDY"
	for _, word := range strings.FieldsFunc(strings.ToUpper(value), func(r rune) bool { return r == ',' || r == ' ' }) {
		switch word {
		case "ISO", "DEFAULT":
		case "MDY", "US", "NONEURO", "NONEUROPEAN":
			order = "MDY"
		case "DMY", "EURO", "EUROPEAN":
			order = "DMY"
		case "YMD":
			order = word
		case "SQL", "POSTGRES", "GERMAN":
			return "", unsupported("ISO")
		default:
			return "", errors.New("use ISO, and MDY, DMY or YMD")
		}
	}
	return "ISO, " + order, nil
}

// timeUnits goes from the largest down, the order in which SHOW tries them.
var timeUnits = []struct {
	name   string
	length time.Duration
}{
	{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute},
	{"s", time.Second}, {"ms", time.Millisecond}, {"us", time.Microsecond},
}

func parseDuration(value string) (time.Duration, error) {
	value = strings.TrimSpace(value)
	amount, unit := value, time.Millisecond
	for _, candidate := range timeUnits {
		if trimmed := strings.TrimRight(value, "abcdefghijklmnopqrstuvwxyz"); value[len(trimmed):] == candidate.name {
			amount, unit = strings.TrimSpace(trimmed), candidate.length
		}
	}
	number, err := strconv.ParseFloat(amount, 64)
	milliseconds := math.RoundToEven(number * float64(unit) / float64(time.Millisecond))
	if inRange := milliseconds >= 0 && milliseconds <= math.MaxInt32; err != nil || !inRange {
		return 0, errors.New("use 0 to 2147483647 milliseconds, or a number with the unit us, ms, s, min, h or d")
	}
	return time.Duration(milliseconds) * time.Millisecond, nil
}

func duration(value string) (string, error) {
	length, err := parseDuration(value)
	for _, unit := range timeUnits {
		if length > 0 && length%unit.length == 0 {
			return strconv.FormatInt(int64(length/unit.length), 10) + unit.name, nil
		}
	}
	return "0", err
}

func nameList(value string) (string, error) {
	_, err := parseNames(value)
	return value, err
}

// parseNames reads a list of names, each bare or in double quotes.
func parseNames(list string) ([]string, error) {
	tokens, err := sqllex.Tokens(list, sqllex.Standard)
	if err != nil {
		return nil, err
	}
	var names []string
	starts := true
	for i, token := range tokens {
		switch {
		case token.Is(","):
		case starts:
			names = append(names, token.Value())
		case token.Start == tokens[i-1].End():
			names[len(names)-1] += token.Text
		default:
			return nil, errors.New("separate the names with commas")
		}
		starts = token.Is(",")
	}
	return names, nil
}

// PathOf returns the search_path that lists databases.
func PathOf(databases ...string) string {
	quoted := make([]string, len(databases))
	for i, name := range databases {
		quoted[i] = sem.QuoteName(name)
	}
	return strings.Join(quoted, ", ")
}
