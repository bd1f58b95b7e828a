package dialect

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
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
