//go:build clients

package catalog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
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

var postgres *testpg.Server

func TestMain(m *testing.M) {
	var err error
	if postgres, err = testpg.Launch("jit=off", "timezone="+testZone, "search_path=shop"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer postgres.Stop()
	m.Run()
}

func connectPostgres(t *testing.T) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), postgres.URL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.WithoutCancel(t.Context())) })
	return conn
}

// twinSession is logged in as PostgreSQL's superuser is, and reads its settings there.
type twinSession struct {
	Session
	postgres *pgconn.PgConn
	zone     *time.Location
	reader   schema.Reader
}

func newTwin(t *testing.T) *twinSession {
	zone, err := time.LoadLocation(testZone)
	if err != nil {
		t.Fatal(err)
	}
	return &twinSession{postgres: connectPostgres(t), zone: zone}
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
	result := s.postgres.ExecParams(ctx, "SHOW "+name, nil, nil, nil, nil).Read()
	if result.Err != nil {
		return "", result.Err
	}
	return string(result.Rows[0][0]), nil
}

// withTables makes the same tables on PostgreSQL and on a ClickHouse node.
func (s *twinSession) withTables(t *testing.T) *twinSession {
	node := testnode.Start(t, testnode.Options{})
	for _, statement := range statements(t, "tables_clickhouse") {
		node.Query(t, statement)
	}
	if _, err := s.postgres.Exec(t.Context(), strings.Join(statements(t, "tables_postgres"), ";")).
		ReadAll(); err != nil {
		t.Fatal(err)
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

func rowText(cells [][]byte) string {
	return strings.Join(each(cells, func(cell []byte) []string {
		if cell == nil {
			return []string{"NULL"}
		}
		return []string{fmt.Sprintf("%q", cell)}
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
	query, err := Parse(s, sql, sqllex.Standard)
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
	got, err := s.askCatalog(t, sql, format, params)
	if errors.Is(err, eval.ErrUnsupported) {
		return err
	} else if err != nil {
		got = answer{Code: sqlstate.Of(err).Code}
	}
	want := s.askPostgres(t, sql, format, params)
	if err != nil && MaySuitClickHouse(err) && got.Code != want.Code {
		return err
	}
	if last := strings.LastIndex(sql, "ORDER BY"); last < 0 ||
		strings.Count(sql[last:], ")") > strings.Count(sql[last:], "(") {
		slices.Sort(got.Rows)
		slices.Sort(want.Rows)
	}
	if !cmp.Equal(want, got) {
		t.Errorf("%s\n  PostgreSQL: %.1500s\n  catalog:    %.1500s %v", sql, fmt.Sprint(want), fmt.Sprint(got), err)
	}
	return nil
}
