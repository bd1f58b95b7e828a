//go:build clients

package catalog

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// OIDs from 10000 on differ between builds of PostgreSQL.
const (
	relationsQuery = `
		SELECT nspname AS schema, relname AS name, CASE WHEN c.oid < 10000 THEN c.oid ELSE 0 END AS oid,
			relkind AS kind,
			string_agg(attname || ':' || coalesce(base.typname, t.typname)
				|| coalesce(':' || nullif(t.typtypmod, -1), '')
				|| CASE WHEN attnotnull THEN '!' ELSE '' END, ' ' ORDER BY attnum) AS columns
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute
				ON attrelid = c.oid AND attnum > 0
			JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
		WHERE relkind IN ('r', 'v') AND relname !~ '^(_|sql_)' GROUP BY nspname, relname, c.oid ORDER BY 1, 2`
	plainTypes = `pg_type WHERE oid < 10000 AND typrelid = 0 AND ` +
		`typelem NOT IN (SELECT oid FROM pg_type WHERE typrelid <> 0)`
	typesQuery = `
		SELECT oid, typname, typlen, typbyval, typtype, typcategory, typispreferred, typdelim, typelem, typarray,
			typinput::oid, typoutput::oid, typreceive::oid, typsend::oid, typalign, typstorage, typcollation
		FROM ` + plainTypes + ` ORDER BY oid`
	functionsQuery = `
		SELECT oid, proname, pronamespace, prolang, prokind, proisstrict, proretset, provolatile,
			pronargs, prorettype, proargtypes, proname AS prosrc
		FROM pg_proc WHERE oid < 10000 AND (proname = ANY ('{%s}')
			OR oid IN (SELECT unnest(ARRAY[typinput, typoutput, typreceive, typsend]) FROM ` + plainTypes + `))
		ORDER BY oid`
)

// TestFacts holds the embedded facts to what a real PostgreSQL 15 says.
func TestFacts(t *testing.T) {
	names := slices.Collect(maps.Keys(functionsByName()))
	for f := range eval.Builtins() {
		names = append(names, f.Name)
	}
	conn := connectPostgres(t, testpg.Start(t))
	for table, query := range map[string]string{
		"relations":     relationsQuery,
		"pg_type":       typesQuery,
		"pg_proc":       fmt.Sprintf(functionsQuery, strings.Join(names, ",")),
		"pg_range":      "SELECT rngtypid, rngsubtype, rngmultitypid FROM pg_range ORDER BY 1",
		"pg_collation":  "SELECT * FROM pg_collation WHERE oid < 10000 ORDER BY 1",
		"pg_language":   "SELECT oid, lanname, lanowner, lanpltrusted FROM pg_language WHERE oid < 10000 ORDER BY 1",
		"pg_tablespace": "SELECT oid, spcname, spcowner FROM pg_tablespace ORDER BY 1",
	} {
		var want bytes.Buffer
		if _, err := conn.CopyTo(t.Context(), &want, "COPY ("+query+") TO STDOUT (HEADER)"); err != nil {
			t.Fatal(err)
		}
		path := "facts/" + table + ".tsv"
		if *update {
			if err := os.WriteFile(path, want.Bytes(), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if got, _ := facts.ReadFile(path); !bytes.Equal(got, want.Bytes()) {
			t.Errorf("%s is out of date; run this test with -update:\n%s", path, cmp.Diff(want.String(), string(got)))
		}
	}
}
