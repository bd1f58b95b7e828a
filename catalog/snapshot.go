package catalog

import (
	"hash/crc32"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
)

// PostgreSQL's own OIDs for what the catalog always has.
const (
	userID         = 10
	catalogID      = 11
	defaultSpaceID = 1663
	btreeID        = 403
	heapID         = 2
	utf8Encoding   = 6
	pageSize       = 8192
)

// objectID derives an OID from an object's kind and name, so that it is the
// same in every session and after a restart. It fits a signed 32-bit integer.
func objectID(kind byte, parts ...string) int64 {
	const first, count = 1 << 16, 1<<31 - 1<<17
	name := append(make([]byte, 0, 128), kind)
	for _, part := range parts {
		name = append(append(name, part...), 0)
	}
	return first + int64(crc32.ChecksumIEEE(name))%count
}

// claim gives an object the first free OID from id on.
func claim[Object any](taken map[int64]*Object, id int64, object *Object) int64 {
	for taken[id] != nil {
		id++
	}
	taken[id] = object
	return id
}

// snapshot is what one run of a query sees. Each part is fetched on first use.
type snapshot struct {
	*eval.Run
	Identity
	session Session

	namespaceList  []*namespace
	namespaceByID  map[int64]*namespace
	namespaceNamed map[string]*namespace

	own            []OwnTable
	temporary      map[string]bool
	relationList   []*relation
	relationSlab   []relation // has room for those that are still to be added
	relationByID   map[int64]*relation
	relationsNamed map[string][]*relation

	// columnLoads counts the tables whose columns were fetched one by one.
	columnLoads int
	allColumns  map[schema.Name][]schema.Column
	types       map[string]*columnType
	methods     map[string]int64
	views       map[schema.Name]string
	sizes       map[schema.Name]schema.Size
	userDefined []factRow
	memory      map[schema.Name]*chblock.Block
}

func (e *environment) snapshot(r *eval.Run) *snapshot {
	return eval.Local(r, func() *snapshot {
		return &snapshot{
			Run: r, Identity: e.session.Identity(), session: e.session, memory: map[schema.Name]*chblock.Block{},
		}
	})
}

// namespace is a schema: a ClickHouse database, or one of the catalog's two.
type namespace struct {
	schema.Database
	id int64
}

func (n *namespace) isBuiltin() bool { return n.Name == catalogSchema || n.Name == informationSchema }

func (s *snapshot) namespaces() []*namespace {
	if s.namespaceList != nil {
		return s.namespaceList
	}
	databases := eval.Must(s.session.Schema().Databases(s.Context()))
	s.namespaceByID, s.namespaceNamed = map[int64]*namespace{}, map[string]*namespace{}
	for _, database := range slices.Concat([]schema.Database{
		{Name: catalogSchema}, {Name: informationSchema},
	}, databases) {
		s.addNamespace(database)
	}
	// A user without grants there is not shown it, yet can read some of its tables.
	s.addNamespace(schema.Database{Name: "system"})
	if s.hasTemporary("") {
		s.addNamespace(schema.Database{Name: TemporarySchema})
	}
	return s.namespaceList
}

func (s *snapshot) ownTables() []OwnTable {
	if s.own == nil {
		s.own = s.session.OwnTables(s.Context())
	}
	return s.own
}

// hasTemporary reports whether the session has a temporary table of a name, or with "" of any.
func (s *snapshot) hasTemporary(name string) bool {
	if s.temporary == nil {
		s.temporary = map[string]bool{}
		for _, table := range s.ownTables() {
			if table.Database == TemporarySchema {
				s.temporary[""], s.temporary[table.Name.Table] = true, true
			}
		}
	}
	return s.temporary[name]
}

func (s *snapshot) addNamespace(database schema.Database) {
	if s.namespaceNamed[database.Name] != nil {
		return
	}
	n, id := &namespace{Database: database}, objectID('n', database.Name)
	if database.Name == catalogSchema {
		id = catalogID
	}
	n.id = claim(s.namespaceByID, id, n)
	s.namespaceList, s.namespaceNamed[n.Name] = append(s.namespaceList, n), n
}

func (s *snapshot) namespace(id int64) *namespace {
	s.namespaces()
	return s.namespaceByID[id]
}

func (s *snapshot) findNamespace(name string) *namespace {
	s.namespaces()
	return s.namespaceNamed[name]
}

func (s *snapshot) relations() []*relation {
	if s.relationList != nil {
		return s.relationList
	}
	tables, indexes := s.listTables()
	own := s.ownTables()
	ordered, _ := builtins()
	count := len(ordered) + len(own) + 2*len(tables)
	s.relationList, s.relationByID = make([]*relation, 0, count), make(map[int64]*relation, count)
	s.relationSlab = make([]relation, count)
	for _, b := range ordered {
		s.addRelation(relation{Table: &schema.Table{Name: b.Name}, id: b.id, kind: b.kind, builtin: b})
	}
	hidden := map[schema.Name]bool{}
	for i := range own {
		hidden[own[i].Name] = true
		s.addTable(relation{Table: &own[i].Table, own: own[i].Columns}, own[i].Indexes)
	}
	for i := range tables {
		if !hidden[tables[i].Name] {
			s.addTable(relation{Table: &tables[i]}, indexes[tables[i].Name])
		}
	}
	return s.relationList
}

// listTables asks for the longest listing while it reads the others.
func (s *snapshot) listTables() (tables []schema.Table, indexes map[schema.Name][]schema.Index) {
	reader, ctx := s.session.Schema(), s.Context()
	var listing errgroup.Group
	defer listing.Wait() //nolint:errcheck // this is for when another listing fails
	listing.Go(func() (err error) {
		tables, err = reader.Tables(ctx)
		return err
	})
	indexes = eval.Must(reader.Indexes(ctx))
	s.namespaces()
	if err := listing.Wait(); err != nil {
		eval.Raise(err)
	}
	return tables, indexes
}

func (s *snapshot) addTable(made relation, indexes []schema.Index) {
	switch made.Engine {
	case schema.ViewEngine:
		made.kind = "v"
	case "MaterializedView":
		made.kind = "m"
	default:
		made.kind = "r"
	}
	table := s.addRelation(made)
	if table.SortingKey != "" {
		s.addIndex(table, &schema.Index{Name: table.name() + "_sorting_key", Type: "btree", Key: table.SortingKey})
	}
	for i := range indexes {
		s.addIndex(table, &indexes[i])
	}
}

func (s *snapshot) addIndex(table *relation, index *schema.Index) {
	name := schema.Name{Database: table.Database, Table: index.Name}
	s.addRelation(relation{Table: &schema.Table{Name: name}, kind: "i", indexed: table, index: index})
	table.hasIndex = true
}

func (s *snapshot) addRelation(made relation) *relation {
	if len(s.relationSlab) == 0 {
		s.relationSlab = make([]relation, 64)
	}
	r := &s.relationSlab[0]
	*r, s.relationSlab = made, s.relationSlab[1:]
	r.snapshot, r.namespace = s, s.findNamespace(r.Database)
	if r.namespace == nil {
		// The two listings were not taken at the same moment.
		s.addNamespace(schema.Database{Name: r.Database})
		r.namespace = s.findNamespace(r.Database)
	}
	if r.id == 0 {
		r.id = objectID(r.kind[0], r.Database, r.name())
	}
	r.id = claim(s.relationByID, r.id, r)
	s.relationList = append(s.relationList, r)
	return r
}

// relation returns nil for an OID that is no relation's.
func (s *snapshot) relation(id int64) *relation {
	s.relations()
	return s.relationByID[id]
}

// named returns the relations of one name, in any schema.
func (s *snapshot) named(name string) []*relation {
	if s.relationsNamed == nil {
		s.relationsNamed = make(map[string][]*relation, len(s.relations()))
		for _, r := range s.relations() {
			s.relationsNamed[r.name()] = append(s.relationsNamed[r.name()], r)
		}
	}
	return s.relationsNamed[name]
}

// maxColumnLoads is when a query is taken to want every table's columns.
const maxColumnLoads = 8

func (s *snapshot) columnsOf(table schema.Name) []schema.Column {
	s.columnLoads++
	if s.columnLoads <= maxColumnLoads {
		return eval.Must(s.session.Schema().Layout(s.Context(), table)).Columns
	}
	if s.allColumns == nil {
		s.allColumns = eval.Must(s.session.Schema().AllColumns(s.Context()))
	}
	return s.allColumns[table]
}

// loadRelationsAndColumns asks for both listings at once. If that of the columns fails, columnsOf reports it.
func (s *snapshot) loadRelationsAndColumns() {
	reader, ctx := s.session.Schema(), s.Context()
	var listing sync.WaitGroup
	defer listing.Wait()
	listing.Go(func() {
		if columns, err := reader.AllColumns(ctx); err == nil {
			s.allColumns = columns
		}
	})
	s.relations()
}

// allAttributes lists the columns of the relations that pass a test.
func (s *snapshot) allAttributes(keep func(*relation) bool) []*attribute {
	s.columnLoads = maxColumnLoads
	if s.allColumns == nil {
		s.loadRelationsAndColumns()
	}
	return each(where(s.relations(), keep), (*relation).attributes)
}
