package dialect

import (
	"errors"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/sem"
)

const (
	// maxConstantBytes is the longest constant that is repeated to bound a key.
	maxConstantBytes = 8 << 10
	// aliasAbove is the length past which a repeated operand is named, not copied.
	aliasAbove = 200
)

// compiler analyses one PostgreSQL statement and writes its ClickHouse text.
// Its methods give up by panicking with a failure.
type compiler struct {
	Request
	parameters
	effort
	tokens    sqllex.List
	functions functionTable
	// zone is the session's time zone, quoted.
	zone  string
	frame *frame
	// defining says that the text is kept, as a view, a default or a constraint, and run later.
	defining bool
	// showsRows says that the statement is a query whose rows go to the client.
	showsRows bool
	// creates is the table or view that the statement makes, if any.
	creates *CreatedTable
	seen    tally
	// differenceList has where ClickHouse would give other values. They do not matter
	// if there is an ownFunction, which ClickHouse lacks.
	differenceList
	ownFunction        string
	onClickHouseTables bool
	// names counts the aliases made so far.
	names int
	// holes, when not nil, collects the literals that the cache may replace.
	holes *[]hole
	// writesResult says that only the forms of the result's values are left to write.
	writesResult bool
	// readsRemote and readsView say that a table so far may be on other servers, or is a view.
	readsRemote, readsView bool
	// costs are those that have been noted, and zoneRules those that have been read.
	costs     []*Cost
	zoneRules map[zoneEra]zoneRules
	// computesValues says that the rows of an INSERT have expressions.
	computesValues bool
	// isFresh is that of the Translation.
	isFresh bool
	// pins are those that only this kind of statement needs, and reliesOn has the settings given to relyOn.
	pins     []pin
	reliesOn []string
	// statedSettings are the words in the statement's own SETTINGS.
	statedSettings []string
}

// tally counts what has been compiled so far. A part of a statement has whatever is counted while it is compiled.
type tally struct {
	// volatile counts the calls that give a new value each time, and clock those that read the time.
	volatile, clock int
	// failing counts the operations that raise an error for some values.
	failing int
	// aggregates counts their calls, other than over a window.
	aggregates int
}

// failure is what a compiler panics with.
type failure struct {
	err error
	// rejected says that PostgreSQL would not accept the statement either, though ClickHouse might.
	rejected bool
	// evidence names what the statement has that PostgreSQL lacks, if that is the cause.
	evidence string
	// lift is an aggregate with which the statement is to be compiled again.
	lift *outerAggregate
}

// reject reports something that PostgreSQL does not have or allow.
func reject(code sqlstate.Code, format string, args ...any) failure {
	return failure{err: sqlstate.Errorf(code, format, args...), rejected: true}
}

// foreign is a failure that shows a statement to be ClickHouse's.
func foreign(evidence string, f failure) failure {
	f.evidence = evidence
	return f
}

// invalid reports a mistake in either dialect.
func invalid(code sqlstate.Code, format string, args ...any) failure {
	return failure{err: sqlstate.Errorf(code, format, args...)}
}

// refuse reports valid PostgreSQL that cannot be given PostgreSQL's answer.
func refuse(what string) failure {
	return failure{err: sqlstate.Errorf(sqlstate.FeatureNotSupported, "%s is not supported", what).
		WithHint("SET dialect = 'clickhouse' sends statements as they are written, with ClickHouse's meaning.")}
}

func must[T any](value T, err error) T {
	if err == nil {
		return value
	}
	if what, isRefusal := errors.AsType[sem.Unsupported](err); isRefusal {
		panic(refuse(string(what)))
	}
	panic(failure{err: err})
}

// attempt runs compile, and returns the failure that stopped it, if any.
func attempt(compile func()) (failed *failure) {
	defer func() {
		if cause := recover(); cause != nil {
			stopped, ours := cause.(failure)
			if !ours {
				panic(cause)
			}
			failed = &stopped
		}
	}()
	compile()
	return nil
}

// newName returns an alias that is used nowhere else in the statement, so that
// it can shadow nothing.
func (c *compiler) newName(prefix string) string {
	c.names++
	c.step(nameCost)
	return prefix + itoa(c.names)
}

// fill writes args in place of $1 to $9 in template, and the session's time
// zone in place of $z.
func (c *compiler) fill(template string, args ...string) string {
	args = slices.Clone(args)
	size := len(template)
	for _, arg := range args {
		size += len(arg)
	}
	if size > maxExpressionBytes {
		panic(invalid(sqlstate.StatementTooComplex, "expression is too complex to translate"))
	}
	c.step(0)
	// An alias that is given within a lambda is unknown outside it.
	mayName := !strings.Contains(template, " -> ")
	var out strings.Builder
	out.Grow(size)
	for {
		before, rest, found := strings.Cut(template, "$")
		out.WriteString(before)
		switch {
		case !found:
			return out.String()
		case strings.HasPrefix(rest, "z"):
			out.WriteString(c.zone)
		case rest == "" || rest[0] < '1' || rest[0] > '9':
			out.WriteByte('$')
			template = rest
			continue
		default:
			arg := &args[rest[0]-'1']
			if mayName && len(*arg) > aliasAbove && strings.Contains(rest, "$"+rest[:1]) {
				// Named after its text, so that equal expressions stay equal.
				digest := fnv.New64a()
				digest.Write([]byte(*arg))
				alias := "_e" + strconv.FormatUint(digest.Sum64(), 36)
				out.WriteString("(" + *arg + " AS " + alias + ")")
				*arg = alias
			} else {
				out.WriteString(*arg)
			}
		}
		template = rest[1:]
	}
}

func call(function string, args ...string) string {
	if len(args) == 2 {
		return function + "(" + args[0] + ", " + args[1] + ")" // the common case, in one allocation
	}
	return function + "(" + strings.Join(args, ", ") + ")"
}

// identifier is a name as the statement spells it, and as PostgreSQL folds it.
type identifier struct{ spelled, folded string }

// identifiers recovers the spelling of the dotted name at a location.
func (c *compiler) identifiers(location int32, folded ...string) []identifier {
	at, found := c.tokens.Index(int(location))
	names := make([]identifier, len(folded))
	for i, name := range folded {
		names[i] = identifier{name, name}
		if token := c.tokens.At(at + 2*i); found && token.IsName() {
			// PostgreSQL cuts long names short.
			if spelled := token.Value(); len(spelled) >= len(name) && strings.EqualFold(spelled[:len(name)], name) {
				names[i].spelled = spelled
			}
		}
	}
	return names
}

// matches returns the items that have the name as spelled, or else as folded.
func matches[T any](name identifier, items []T, nameOf func(T) string) []T {
	var found []T
	for _, spelling := range [...]string{name.spelled, name.folded} {
		for _, item := range items {
			if nameOf(item) == spelling {
				found = append(found, item)
			}
		}
		if found != nil || name.spelled == name.folded {
			break
		}
	}
	return found
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	if len(items) == 0 {
		return nil
	}
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
