package dialect

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func TestInsertComesInParts(t *testing.T) {
	for sql, want := range map[string]string{
		"INSERT INTO t (id, name) VALUES ($1, $2), (2, reverse('A'))": "INSERT INTO `db`.`t` (`id`, `name`) VALUES " +
			"(7, 'x'), (2, CAST(reverseUTF8('A') AS Nullable(String))),",
		"INSERT INTO db.t (id, name) VALUES ($1, toString($2)), (toInt8(2), '{p1:Int32}')": "INSERT INTO db.t " +
			"(id, name) VALUES (7, toString(CAST('x', 'Nullable(String)'))), (toInt8(2), '{p1:Int32}'),",
		"INSERT INTO t (id, name) VALUES ($1, $2), ((SELECT 1), '')":       "",
		"INSERT INTO t (id, name) VALUES ($1, $2), (toInt8({a:Int8}), '')": "",
		"INSERT INTO FUNCTION null('a Int8, b String') VALUES ($1, $2)":    "",
	} {
		translation, err := Translate(requestFor(sql))
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		arguments, err := translation.Bind([]pgtypes.Value{{Text: "7"}, {Text: "x"}}, time.UTC)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		got := ""
		if insert := translation.Insert; insert != nil {
			got = string(insert.AppendRows([]byte(insert.Head), arguments))
			if insert.Table != "t" || insert.Rows != 2 {
				t.Errorf("%s: %d rows for table %q", sql, insert.Rows, insert.Table)
			}
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
}

func TestTranslationNamesTheTableItCreates(t *testing.T) {
	for sql, want := range map[string]*CreatedTable{
		"CREATE TABLE IF NOT EXISTS DB.Fresh (a int)": {Database: "db", Name: "fresh", IfNotExists: true},
		`SELECT 1 AS a INTO TEMPORARY "Fresh"`:        {Name: "Fresh", Temporary: true},
		"CREATE VIEW Fresh AS SELECT 1 AS a":          {Name: "fresh"},
		"CREATE TABLE Fresh (a Int8) ENGINE = Memory": nil,
		"DROP TABLE t": nil,
	} {
		got, err := Translate(requestFor(sql))
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		if difference := cmp.Diff(want, got.Creates); difference != "" {
			t.Errorf("%s\n%s", sql, difference)
		}
	}
}

func TestVolatileQueryIsNotRepeated(t *testing.T) {
	for sql, wantRefusal := range map[string]bool{
		"WITH w AS (SELECT 'randCanonical(' AS a) SELECT * FROM w, w v":                    false,
		"WITH w AS (SELECT random() AS a) SELECT a, id AS w FROM t, w":                     false,
		"WITH w AS (SELECT gen_random_uuid() AS a) SELECT * FROM w, w v":                   true,
		"WITH r AS (SELECT random() AS a), w AS (SELECT a FROM r) SELECT * FROM w, w v":    true,
		"SELECT (SELECT count(*) FROM t WHERE f < a) FROM (SELECT random() AS a FROM t) r": true,
	} {
		_, err := Translate(requestFor(sql))
		if refused := err != nil && sqlstate.Of(err).Code == sqlstate.FeatureNotSupported; refused != wantRefusal ||
			!refused && err != nil {
			t.Errorf("%s: got %v", sql, err)
		}
	}
}

// PostgreSQL has no signature for these, but the types of ClickHouse's columns and untyped parameters need them.
func TestLooserCallsStayPostgreSQL(t *testing.T) {
	for _, sql := range []string{
		"SELECT name ->> 'a', attrs ? 'a', jsonb_typeof(attrs) FROM t",
		"SELECT ARRAY[id] @> ARRAY[1::int8], pg_size_pretty(id) FROM t",
		"SELECT $1 + $2, date_trunc('day', $3), extract(year FROM $4) FROM t",
	} {
		if got, err := Translate(requestFor(sql)); err != nil || got.Dialect != PostgreSQL {
			t.Errorf("%s: got %+v, %v", sql, got, err)
		}
	}
}
