package catalog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

const testZone = "Europe/Berlin"

// twinSession is logged in as PostgreSQL's superuser is, and has the same settings.
type twinSession struct {
	Session
	t       *testing.T
	answers *testpg.Recording
	// postgres is nil while its answers are replayed.
	postgres *pgconn.PgConn
	zone     *time.Location
	reader   schema.Reader
}

func newTwin(t *testing.T, answers *testpg.Recording, postgres *pgconn.PgConn) *twinSession {
	return &twinSession{t: t, answers: answers, postgres: postgres, zone: pgtypes.ZoneNamed(testZone)}
}

func (s *twinSession) Identity() Identity {
	return Identity{
		User: "postgres", Database: "postgres", Schema: "shop", Zone: s.zone,
		ServerStart: time.Now(), TransactionStart: time.Now(),
	}
}
func (s *twinSession) Schema() schema.Reader                                   { return s.reader }
func (*twinSession) OwnTables(context.Context) []OwnTable                      { return nil }
func (*twinSession) MemoryTable(schema.Name) *MemoryTable                      { return nil }
func (*twinSession) Granted(context.Context, string, schema.Name, string) bool { return true }

func (s *twinSession) Setting(ctx context.Context, name string) (string, error) {
	return testpg.Answer(s.answers, "SHOW "+name, func() string {
		result := s.postgres.ExecParams(ctx, "SHOW "+name, nil, nil, nil, nil).Read()
		if result.Err != nil {
			s.t.Fatal(result.Err)
		}
		return string(result.Rows[0][0])
	}), nil
}

// withTables makes the same tables on PostgreSQL and on a ClickHouse node.
func (s *twinSession) withTables(t *testing.T) *twinSession {
	node := testnode.Start(t, testnode.Options{})
	for _, statement := range statements(t, "tables_clickhouse") {
		node.Query(t, statement)
	}
	if s.postgres != nil {
		_, err := s.postgres.Exec(t.Context(), strings.Join(statements(t, "tables_postgres"), ";")).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
	}
	endpoint, err := chconn.ParseDSN(node.DSN())
	if err != nil {
		t.Fatal(err)
	}
	pool := chconn.NewPool(endpoint)
	t.Cleanup(pool.Close)
	s.reader = schema.NewCache().As(testnode.Admin, pool)
	return s
}

// answer is all that a client learns from a query.
type answer struct {
	Code   sqlstate.Code
	Params []pgtypes.OID
	Fields []pgtypes.Field
	Rows   []string
}

// summary is an answer as it is compared and recorded: an error's code, or else all the rest.
func (a answer) summary(sql string) string {
	if a.Code != "" {
		return string(a.Code)
	}
	last := strings.LastIndex(sql, "ORDER BY")
	if last < 0 || strings.Count(sql[last:], ")") > strings.Count(sql[last:], "(") {
		slices.Sort(a.Rows)
	}
	return fmt.Sprintf("%d %v %s", a.Params, a.Fields, strings.Join(a.Rows, "; "))
}

func rowText(cells [][]byte) string {
	return strings.Join(each(cells, func(cell []byte) []string {
		if cell == nil {
			return []string{"NULL"}
		}
		return []string{fmt.Sprintf("%#q", cell)}
	}), " ")
}

func (s *twinSession) askPostgres(t *testing.T, sql string, format pgtypes.Format, params []string) (got answer) {
	description, err := s.postgres.Prepare(t.Context(), "", sql, nil)
	if err == nil {
		values := each(params, func(p string) [][]byte { return [][]byte{[]byte(p)} })
		result := s.postgres.ExecPrepared(t.Context(), "", values, nil, []int16{int16(format)}).Read()
		for _, f := range description.Fields {
			got.Fields = append(got.Fields, pgtypes.Field{
				Name: f.Name, Type: pgtypes.OID(f.DataTypeOID), Modifier: f.TypeModifier,
			})
		}
		got.Params = each(description.ParamOIDs, func(t uint32) []pgtypes.OID { return []pgtypes.OID{pgtypes.OID(t)} })
		got.Rows, err = each(result.Rows, func(row [][]byte) []string { return []string{rowText(row)} }), result.Err
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer{Code: sqlstate.Code(failure.Code)}
	} else if err != nil {
		t.Fatal(err)
	}
	return got
}

func (s *twinSession) askCatalog(
	t *testing.T, sql string, format pgtypes.Format, params []string,
) (got answer, err error) {
	query, err := Parse(t.Context(), s, sql, sqllex.Standard)
	if query == nil {
		return got, errors.Join(err, eval.ErrUnsupported)
	}
	plan, err := query.Plan(t.Context(), nil)
	if err != nil {
		return got, err
	}
	rows, err := plan.Execute(t.Context(),
		each(params, func(p string) []pgtypes.Value { return []pgtypes.Value{{Text: p}} }))
	if err != nil {
		return got, err
	}
	defer rows.Close()
	var data []byte
	for err == nil {
		data, _, err = rows.Append(t.Context(), data, slices.Repeat([]pgtypes.Format{format}, len(plan.Fields)), 0)
	}
	if !errors.Is(err, io.EOF) {
		return got, err
	}
	got = answer{Params: append(got.Params, plan.Params...), Fields: append(got.Fields, plan.Fields...)}
	for len(data) > 0 {
		cells := make([][]byte, len(plan.Fields))
		data = data[len("D")+4+2:]
		for i := range cells {
			length := int32(binary.BigEndian.Uint32(data))
			data = data[4:]
			if length >= 0 {
				cells[i], data = data[:length], data[length:]
			}
		}
		got.Rows = append(got.Rows, rowText(cells))
	}
	return got, nil
}

// compare fails the test if the catalog's answer is not PostgreSQL's. An error
// after which a query would be offered to ClickHouse is returned instead,
// unless PostgreSQL gives the same.
func (s *twinSession) compare(t *testing.T, sql string, format pgtypes.Format, params ...string) error {
	t.Helper()
	question := fmt.Sprintf("%s -- format %d", strings.Join(strings.Fields(sql), " "), format)
	want := testpg.Answer(s.answers, question, func() string {
		return s.askPostgres(t, sql, format, params).summary(sql)
	})
	got, err := s.askCatalog(t, sql, format, params)
	if err != nil {
		got = answer{Code: sqlstate.Of(err).Code}
	}
	if errors.Is(err, eval.ErrUnsupported) || err != nil && MaySuitClickHouse(err) && got.summary(sql) != want {
		return err
	}
	if got.summary(sql) != want {
		t.Errorf("%s\n  PostgreSQL: %.1500s\n  catalog:    %.1500s %v", sql, want, got.summary(sql), err)
	}
	return nil
}
