package dialect

import (
	"encoding/binary"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	// cacheEntries and maxCachedBytes bound a Cache. An entry counts its text and its translation.
	cacheEntries   = 2048
	maxCachedBytes = 32 << 10
	// holeMark surrounds the number of a hole in text. No other text has it unescaped.
	holeMark = "\x00"
	// maxHoleDigits keeps a whole number within bigint.
	maxHoleDigits = 18
)

// Cache remembers the translations of recent statements, also for those that
// differ only in the literals that their WHERE clauses compare with. It is safe
// for concurrent use.
type Cache struct {
	entries *lru.Cache[cacheKey, *cacheEntry]
}

type cacheKey struct {
	// text is a statement's, or its shape.
	text                        string
	isShape                     bool
	rules                       sqllex.Rules
	dialect                     Dialect
	sessionRules                sqllex.Rules
	makesJobs, evaluates, dumps bool
	user, database              string
	zone, declared              string
	// server is the digest of its capabilities, and settings are the session's.
	server   uint64
	settings string
}

type cacheEntry struct {
	translation *Translation
	recording
	// literals are those of the statement that was translated. In a shape's
	// entry, the ones that are no holes must match.
	literals []string
	holes    []hole
	// pieces alternate between text and the number of a hole.
	pieces []string
}

// hole is a literal that a translation merely copies, in the form of its type.
type hole struct {
	// start is where the literal is in the statement, and literal which of its literals that is.
	start, literal int
	typ            sqlType
	sql            string
	// admits, if set, tells the literals that the translation is right for.
	admits func(literal expr) bool
}

// NewCache returns an empty Cache.
func NewCache() *Cache {
	entries, _ := lru.New[cacheKey, *cacheEntry](cacheEntries) // fails only for a size under 1
	return &Cache{entries: entries}
}

// holeFor returns the text of e, or a mark in its place if e can be a hole.
func (c *compiler) holeFor(e expr) string {
	if c.holes == nil || e.literal == nil || e.literal.null || e.literal.location < 0 {
		return e.sql
	}
	at, found := c.tokens.Index(int(e.literal.location))
	if !found || !isLiteral(c.tokens[at]) || c.tokens[at].Value() != e.literal.text {
		return e.sql
	}
	typ := e.typ
	if c.tokens[at].Kind == sqllex.Number && e.sql == e.literal.text {
		typ = int8Type
	}
	if !typ.isInteger() && !typ.isText() && !typ.isMoment() && !typ.is(pgtypes.UUID) ||
		c.typed(*e.literal, typ).sql != e.sql || !c.canFillHole(e) {
		return e.sql
	}
	*c.holes = append(*c.holes, hole{start: c.tokens[at].Start, typ: typ, sql: e.sql})
	return holeMark + itoa(len(*c.holes)-1) + holeMark
}

// decideBy tests a constant. If that is a hole, the cache will fill it only with literals that test alike.
// The test must not keep the compiler alive.
func (c *compiler) decideBy(constant expr, test func(literal expr) bool) bool {
	outcome := test(constant)
	if number, isHole := strings.CutPrefix(constant.sql, holeMark); isHole {
		at, _ := smallInteger(strings.TrimSuffix(number, holeMark))
		(*c.holes)[at].admits = func(literal expr) bool { return test(literal) == outcome }
	}
	return outcome
}

// canFillHole is false for a literal whose translation depends on more than its text.
func (c *compiler) canFillHole(e expr) bool {
	return !isOutside(pushedCalendar, pgtypes.Value{Type: e.typ.wireOID(), Text: e.literal.text}, c.Session.Zone)
}

func isLiteral(token sqllex.Token) bool {
	return token.Kind == sqllex.String ||
		token.Kind == sqllex.Number && len(token.Text) <= maxHoleDigits && strings.Trim(token.Text, "0123456789") == ""
}

// shapeOf returns a statement without its literals, and the literals.
func shapeOf(text string, rules sqllex.Rules) (shape string, literals []sqllex.Token) {
	var out strings.Builder
	out.Grow(len(text))
	scanner, end := sqllex.NewScanner(text, rules), 0
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if isLiteral(token) {
			out.WriteString(text[end:token.Start])
			out.WriteString(holeMark)
			out.WriteByte(byte(token.Kind))
			literals, end = append(literals, token), token.End()
		}
	}
	out.WriteString(text[end:])
	return out.String(), literals
}

// Translate is the function Translate, from the cache where it can be.
func (c *Cache) Translate(request Request) (*Translation, error) {
	t, err := c.translate(request)
	if err != nil {
		return nil, err
	}
	request.literals = t.farParameters(request)
	if request.literals == nil {
		return t, nil
	}
	if t, err = Translate(request); err != nil {
		return inlining(request, err)
	}
	return t, nil
}

func (c *Cache) translate(request Request) (*Translation, error) {
	if len(request.Text) > maxCachedBytes || strings.Contains(request.Text, holeMark) {
		t, err := Translate(request)
		if err != nil {
			return inlining(request, err)
		}
		return t, nil
	}
	key := keyOf(request)
	if entry, found := c.entries.Get(key); found && entry.holds(request.Environment) {
		return entry.translation, nil
	}
	shapeKey := key
	shape, literals := shapeOf(request.Text, request.Rules)
	shapeKey.text, shapeKey.isShape = shape, true
	if entry, found := c.entries.Get(shapeKey); found && entry.holds(request.Environment) {
		if t := entry.refill(request, literals); t != nil {
			return t, nil
		}
	}
	entry := &cacheEntry{recording: recording{Environment: request.Environment}}
	request.Environment = &entry.recording
	fresh := recording{Environment: request.Fresh}
	if request.Fresh != nil {
		request.Fresh = &fresh
	}
	holes := &entry.holes
	if request.Rules != sqllex.Standard {
		holes = nil
	}
	t, err := translate(request, holes)
	if err != nil {
		return inlining(request, err)
	}
	// A statement that is PostgreSQL's only according to request.Fresh is not cached,
	// since later checks ask the ordinary environment.
	entry.Environment, entry.partial = nil, entry.partial || fresh.tables != nil && t.Dialect == PostgreSQL
	entry.complete(t, literals)
	isRelative := slices.ContainsFunc(literals, func(token sqllex.Token) bool {
		return token.Kind == sqllex.String && pgtypes.IsRelative(token.Text)
	})
	if !isRelative && !entry.partial && !t.isFresh && len(request.Text)+len(t.Text)+len(t.Count) <= maxCachedBytes {
		// The text may be a small part of a long string, which it would keep alive.
		key.text = strings.Clone(key.text)
		c.entries.Add(key, entry)
		if entry.holes != nil || t.Dialect == ClickHouse && sqlkind.Verb(request.Text, request.Rules) != "EXPLAIN" {
			c.entries.Add(shapeKey, entry)
		}
	}
	return t, nil
}

func keyOf(request Request) cacheKey {
	var declared []byte
	for _, oid := range request.Declared {
		declared = binary.AppendUvarint(declared, uint64(oid))
	}
	session := request.Session
	var settings strings.Builder
	for _, setting := range session.Settings {
		settings.WriteString(setting.Name + holeMark + setting.Value + holeMark)
	}
	return cacheKey{
		text: request.Text, rules: request.Rules, declared: string(declared),
		dialect: session.Dialect, user: session.User, database: session.Database, zone: session.Zone.String(),
		sessionRules: session.Rules, makesJobs: session.MakesJobs, evaluates: session.Evaluates, dumps: session.Dumps,
		server: request.Server.Digest(), settings: settings.String(),
	}
}

// complete takes in a translation whose text still has the marks of its holes.
func (e *cacheEntry) complete(t *Translation, literals []sqllex.Token) {
	e.translation = t
	if t.Dialect == ClickHouse {
		e.holes = nil
	}
	if e.holes == nil {
		return
	}
	e.literals = mapped(literals, func(token sqllex.Token) string { return strings.Clone(token.Text) })
	for i := range e.holes {
		h := &e.holes[i]
		h.literal, _ = slices.BinarySearchFunc(literals, h.start, func(token sqllex.Token, start int) int {
			return token.Start - start
		})
		e.literals[h.literal] = ""
	}
	e.pieces = strings.Split(t.Text, holeMark)
	t.Text = e.text(func(h hole) string { return h.sql })
}

func (e *cacheEntry) text(fill func(hole) string) string {
	var out strings.Builder
	out.Grow(len(e.translation.Text) + maxHoleDigits)
	for i, piece := range e.pieces {
		if i%2 == 1 {
			number, _ := smallInteger(piece)
			piece = fill(e.holes[number])
		}
		out.WriteString(piece)
	}
	return out.String()
}

// refill returns the translation of a statement with the entry's shape, or nil
// if it has to be worked out anew.
func (e *cacheEntry) refill(request Request, literals []sqllex.Token) (t *Translation) {
	if e.translation.Dialect == ClickHouse {
		// Other literals leave the statement ClickHouse's, unless one of them may have been the reason.
		if !e.translation.byLiteral {
			t, _ = asClickHouse(request, e.translation.Evidence)
		}
		return t
	}
	for i, pinned := range e.literals {
		if pinned != "" && pinned != literals[i].Text {
			return nil
		}
	}
	c := compiler{Request: request}
	attempt(func() {
		filled := *e.translation
		filled.Text = e.text(func(h hole) string {
			value := c.typed(literal{text: literals[h.literal].Value()}, h.typ)
			if !c.canFillHole(value) || h.admits != nil && !h.admits(value) {
				panic(failure{})
			}
			return value.sql
		})
		t = &filled
	})
	return t
}

// recording is an Environment that notes its answers, on which a translation depends.
type recording struct {
	Environment
	tables   []recordedTable
	settings []recordedSetting
	// partial says that a question was asked whose answer is not noted.
	partial bool
}

type recordedTable struct {
	database, name string
	table          *Table
}

type recordedSetting struct {
	name, value string
	known       bool
}

func (r *recording) Table(database, name string) (*Table, error) {
	table, err := r.Environment.Table(database, name)
	r.tables = append(r.tables, recordedTable{strings.Clone(database), strings.Clone(name), table})
	return table, err
}

func (r *recording) Setting(name string) (string, bool) {
	value, known := r.Environment.Setting(name)
	r.settings = append(r.settings, recordedSetting{name, value, known})
	return value, known
}

func (r *recording) HasDatabase(name string) (bool, error) {
	r.partial = true
	return r.Environment.HasDatabase(name)
}

func (r *recording) Definition(table *Table) (string, error) {
	r.partial = true
	return r.Environment.Definition(table)
}

func (r *recording) Indexes(database string) ([]Index, error) {
	r.partial = true
	return r.Environment.Indexes(database)
}

func (r *recording) Dependents(table *Table) ([]View, error) {
	r.partial = true
	return r.Environment.Dependents(table)
}

// holds reports whether an environment still gives the same answers.
func (r *recording) holds(environment Environment) bool {
	for _, was := range r.tables {
		if table, err := environment.Table(was.database, was.name); err != nil || !table.equal(was.table) {
			return false
		}
	}
	for _, was := range r.settings {
		if value, known := environment.Setting(was.name); value != was.value || known != was.known {
			return false
		}
	}
	return true
}

func (t *Table) equal(other *Table) bool {
	return t == other || t != nil && other != nil && t.Database == other.Database &&
		t.Name == other.Name && t.Engine == other.Engine && t.ReadsRemote == other.ReadsRemote &&
		t.FromPostgres == other.FromPostgres && slices.Equal(t.Columns, other.Columns)
}
