package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"
)

// quotingHazards is made of what ends, escapes or stands for something in either
// system's literals, names, comments and parameters.
func quotingHazards(more ...string) *rapid.Generator[string] {
	pieces := append([]string{
		`'`, `''`, `"`, "`", `\`, `\\`, `\'`, `\N`, `\n`, `\x41`, "\n",
		"\r", "\t", " ", ";", ",", "(", ")", "[", "]", "{", "}",
		"--", "/*", "*/", "#!", "$1", "$$", "{p1:String}", "%", "?",
		"@a", "‘", "’", "“", "é", "😀", "NULL", "a", "A", "0", ".",
	}, more...)
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6), func(chosen []string) string {
		return strings.Join(chosen, "")
	})
}

func TestAnyValueReachesClickHouseAsItself(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, home := db.connect(t), shared(t).home
	mustExec(t, conn, "CREATE TABLE t (id Int32, s String) ENGINE = Memory")
	id := 0
	rapid.Check(t, func(r *rapid.T) {
		id++
		value := quotingHazards("\x00", "\xff").Draw(r, "value")
		want := fmt.Sprintf("%X", value)
		var scalar, element string
		err := conn.QueryRow(t.Context(), "SELECT hex($1::text), hex(arrayElement($2::text[], 1))",
			value, []string{value}).Scan(&scalar, &element)
		if err != nil || scalar != want || element != want {
			r.Fatalf("a parameter arrived as %s and an element as %s, want %s: %v", scalar, element, want, err)
		}
		if _, err := conn.Exec(t.Context(), "INSERT INTO t VALUES ($1, $2)", id, value); err != nil {
			r.Fatal(err)
		}
		want = want + "\n" + want
		if !strings.Contains(value, "\x00") {
			mustExec(t, conn, fmt.Sprintf("INSERT INTO t VALUES (%d, '%s')", id, strings.ReplaceAll(value, "'", "''")))
		} else {
			mustExec(t, conn, "INSERT INTO t SELECT $1::int4, $2::text", id, value)
		}
		if got := home.Query(t, fmt.Sprintf("SELECT hex(s) FROM %s.t WHERE id = %d", db.name, id)); got != want {
			r.Fatalf("stored %s, want %s", got, want)
		}
	})
}

func TestAnyNameReachesClickHouseAsItself(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, home := db.connect(t), shared(t).home
	rapid.Check(t, func(r *rapid.T) {
		name := "n" + quotingHazards().Draw(r, "name")
		quoted := pgx.Identifier{name}.Sanitize()
		run := func(sql string) string {
			text, err := tryQuery(t, conn, strings.ReplaceAll(sql, "NAME", quoted))
			if err != nil {
				r.Fatalf("%s: %v", sql, err)
			}
			return text
		}
		run("CREATE TABLE NAME (NAME Int32) ENGINE = Memory")
		defer run("DROP TABLE NAME")
		got := home.Query(t, "SELECT hex(table), hex(name) FROM system.columns WHERE database = '"+db.name+"'")
		if want := fmt.Sprintf("%X\t%[1]X", name); got != want {
			r.Fatalf("ClickHouse has %s, want %s", got, want)
		}
		if got := run("INSERT INTO NAME (NAME) VALUES (7); SELECT NAME FROM NAME"); got != "7" {
			r.Fatalf("read %q", got)
		}
	})
}
