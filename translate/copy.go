package translate

import (
	"maps"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/pgcopy"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// CopyFrom is COPY ... FROM STDIN.
type CopyFrom struct {
	node
	Table TableName
	// Columns are as they were spelled, and nil without a list.
	Columns []string
	Options pgcopy.Options
}

// CopyTo is COPY ... TO STDOUT. That of a table has a query that selects it.
type CopyTo struct {
	node
	Query   *Generic
	Options pgcopy.Options
}

// ParseCopy reads a COPY statement, with its options in the old or new syntax.
func ParseCopy(g *Generic) (Statement, error) {
	p := newParser(g.Text, g.Rules)
	p.expect("COPY")
	options := copyOptions{}
	var table TableName
	var columns []string
	var query string
	if p.Accept("(") {
		query = p.until()
		p.expect(")")
	} else {
		if next := p.Scanner.Peek(); next.IsName() && !next.IsAny("FROM", "TO") && p.Accept("BINARY") {
			options.add(&p, "format", "binary")
		}
		table = p.tableName()
		selected := "*"
		start := p.Token.End()
		if p.Accept("(") {
			columns = p.copyColumns()
			selected = p.text[start:max(start, p.Taken-1)]
		}
		query = "SELECT " + selected + " FROM " + table.Text
	}
	from := table.Text != "" && p.Accept("FROM")
	if !from {
		p.expect("TO")
	}
	if p.Token.Kind == sqllex.String || p.Token.Is("PROGRAM") {
		p.fail(
			sqlstate.Errorf(sqlstate.FeatureNotSupported, "COPY with a file or program on the server is not supported").
				WithHint(`Use STDIN or STDOUT, as psql's \copy does.`))
	} else if !p.AcceptAny("STDIN", "STDOUT") {
		p.unexpected()
	}
	options.parse(&p)
	if p.Token.Is("WHERE") {
		p.refuse("COPY with WHERE")
	}
	p.expectEnd()
	if p.err != nil {
		return nil, p.err
	}
	resolved, err := options.resolve(from)
	if from {
		return &CopyFrom{Table: table, Columns: columns, Options: resolved}, err
	}
	generic := NewGeneric(query, g.Rules)
	generic.Dumps = table.Text != ""
	return &CopyTo{Query: generic, Options: resolved}, err
}

// copyColumns takes the names in a list whose bracket is open, and closes it.
func (p *parser) copyColumns() []string {
	names := p.copyNames()
	p.expect(")")
	return names
}

func (p *parser) copyNames() (names []string) {
	for more := true; more; more = p.Accept(",") {
		if p.Token.Kind == sqllex.String {
			names = append(names, p.Take().Value())
		} else {
			names = append(names, p.dottedName())
		}
	}
	return names
}

// copyOptions has the arguments of each option, by its name in the new syntax.
type copyOptions map[string][]string

func (o copyOptions) add(p *parser, name string, arguments ...string) {
	if _, repeated := o[name]; repeated {
		p.fail(sqlstate.Errorf(sqlstate.SyntaxError, "conflicting or redundant options"))
	}
	o[name] = arguments
}

func (o copyOptions) parse(p *parser) {
	if p.Accept("USING", "DELIMITERS") || p.Accept("DELIMITERS") {
		o.add(p, "delimiter", p.stringLiteral())
	}
	p.Accept("WITH")
	if !p.Accept("(") {
		o.parseOld(p)
		return
	}
	for more := true; more; more = p.Accept(",") {
		name := p.foldedName()
		switch {
		case p.Token.IsAny(",", ")"):
			o.add(p, name)
		case p.Accept("("):
			o.add(p, name, p.copyColumns()...)
		default:
			o.add(p, name, p.Take().Value())
		}
	}
	p.expect(")")
}

func (o copyOptions) parseOld(p *parser) {
	for {
		name := strings.ToLower(p.Token.Text)
		switch {
		case p.AcceptAny("BINARY", "CSV"):
			o.add(p, "format", name)
		case p.AcceptAny("HEADER", "FREEZE"):
			o.add(p, name)
		case p.AcceptAny("DELIMITER", "NULL", "QUOTE", "ESCAPE", "ENCODING", "DATESTYLE"):
			p.Accept("AS")
			o.add(p, name, p.stringLiteral())
		case p.Accept("FORCE", "QUOTE", "*"):
			o.add(p, "force_quote", "*")
		case p.Accept("FORCE", "QUOTE"):
			o.add(p, "force_quote", p.copyNames()...)
		case p.Accept("FORCE", "NOT", "NULL"):
			o.add(p, "force_not_null", p.copyNames()...)
		case p.Accept("FORCE", "NULL"):
			o.add(p, "force_null", p.copyNames()...)
		default:
			return
		}
	}
}

func (o copyOptions) resolve(from bool) (pgcopy.Options, error) {
	format := pgcopy.Text
	if arguments, given := o["format"]; given {
		name := strings.Join(arguments, ",")
		known := slices.Index([]string{
			pgcopy.Text: "text", pgcopy.CSV: "csv", pgcopy.Binary: "binary",
		}, strings.ToLower(name))
		if known < 0 {
			return pgcopy.Options{}, sqlstate.Errorf(sqlstate.InvalidParameterValue,
				`COPY format "%s" not recognized`, name)
		}
		format = pgcopy.Format(known)
	}
	options := pgcopy.Defaults(format)
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if err := setCopyOption(&options, name, o[name]); err != nil {
			return options, err
		}
		if err := checkCopyOption(&options, name, from); err != nil {
			return options, err
		}
	}
	if _, given := o["escape"]; !given {
		options.Escape = options.Quote
	}
	return options, options.Check()
}

// checkCopyOption refuses an option that the format or direction has no use for.
func checkCopyOption(options *pgcopy.Options, name string, from bool) error {
	var problem string
	switch forCSV := name == "quote" || name == "escape" || strings.HasPrefix(name, "force_"); {
	case options.Format == pgcopy.Binary && (name == "delimiter" || name == "null"):
		return sqlstate.Errorf(sqlstate.SyntaxError, "cannot specify %s in BINARY mode", strings.ToUpper(name))
	case options.Format == pgcopy.Binary && options.Header != pgcopy.NoHeader:
		problem = "cannot be used in BINARY mode"
	case forCSV && options.Format != pgcopy.CSV:
		problem = "is available only in CSV mode"
	case from && name == "force_quote":
		problem = "is available only with COPY TO"
	case !from && (name == "force_null" || name == "force_not_null" || name == "datestyle"):
		problem = "is available only with COPY FROM"
	case !from && (options.Header == pgcopy.MatchHeader || options.Encoding.IsWide()):
		problem = "can have this value only with COPY FROM"
	default:
		return nil
	}
	return sqlstate.Errorf(sqlstate.FeatureNotSupported, "COPY option %s %s", strings.ToUpper(name), problem)
}

func setCopyOption(options *pgcopy.Options, name string, arguments []string) (err error) {
	value := strings.Join(arguments, ",")
	switch name {
	case "format", "freeze":
		return nil
	case "header":
		return setCopyHeader(options, value)
	case "delimiter":
		options.Delimiter, err = copyByte(name, value)
	case "quote":
		options.Quote, err = copyByte(name, value)
	case "escape":
		options.Escape, err = copyByte(name, value)
	case "null":
		options.Null = value
	case "force_quote":
		options.ForceQuote = arguments
	case "force_not_null":
		options.ForceNotNull = arguments
	case "force_null":
		options.ForceNull = arguments
	case "encoding":
		var found bool
		if options.Encoding, found = pgcharset.ForFile(value); !found {
			err = sqlstate.Errorf(sqlstate.InvalidParameterValue,
				`argument to option "encoding" must be a valid encoding name`)
		}
	case "datestyle":
		options.DateOrder = pgtypes.DateOrderNamed(value)
		if options.DateOrder == pgtypes.EitherOrder {
			err = sqlstate.Errorf(sqlstate.InvalidParameterValue, "COPY option DATESTYLE must be 'DMY', 'MDY' or 'YMD'")
		}
	default:
		return sqlstate.Errorf(sqlstate.SyntaxError, `option "%s" not recognized`, name)
	}
	if len(arguments) == 0 {
		return sqlstate.Errorf(sqlstate.SyntaxError, "%s requires a parameter", name)
	}
	return err
}

func copyByte(name, value string) (byte, error) {
	if len(value) != 1 {
		return 0, sqlstate.Errorf(sqlstate.FeatureNotSupported, "COPY %s must be a single one-byte character", name)
	}
	return value[0], nil
}

func setCopyHeader(options *pgcopy.Options, value string) error {
	switch wanted, err := pgtypes.ParseBool(value); {
	case wanted, value == "":
		options.Header = pgcopy.WithHeader
	case strings.EqualFold(value, "match"):
		options.Header = pgcopy.MatchHeader
	case err != nil:
		return sqlstate.Errorf(sqlstate.SyntaxError, `header requires a Boolean value or "match"`)
	}
	return nil
}
