//go:build clients

package sem

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

var update = flag.Bool("update", false, "write the facts that PostgreSQL gives")

// neverFail are the functions that are known to take any argument, besides those that PostgreSQL calls leakproof.
const neverFail = `{||, concat, concat_ws, lower, upper, length, char_length, octet_length, left, right, btrim, ltrim,
	rtrim, replace, reverse, strpos, position, md5, cardinality, array_length, ->, ->>, count, min, max}`

// signaturesQuery lists the operators, and the functions that are meant for queries. A function with
// defaults has a row for each number of arguments.
const signaturesQuery = `
	WITH callable AS (
		SELECT proname AS name, provariadic AS repeated, p.* FROM pg_proc p
		WHERE (oid < 10000 OR proname = '_pg_expandarray')
			AND (proname IN ('array_cat', 'starts_with') OR coalesce(obj_description(oid, 'pg_proc'), '')
				!~ '^(implementation of|aggregate (tr|fi|co|se|de|inv)|I/O|less-equal|hash|window RANGE|\w+er of two)')
			AND NOT (proargtypes::oid[] || prorettype) && '{internal, cstring, trigger}'::regtype[]::oid[]
			AND proname !~ '^binary_upgrade'
		UNION ALL
		SELECT oprname, 0, p.* FROM pg_operator JOIN pg_proc p ON p.oid = oprcode
	), signatures AS (
		SELECT *, CASE WHEN repeated <> 0 AND arity = pronargs THEN proargtypes[:arity - 2] || repeated
			ELSE proargtypes[:arity - 1] END::oid[] AS params
		FROM callable, generate_series(pronargs - pronargdefaults, pronargs::int) arity
	)
	SELECT name,
		array_to_string(ARRAY(
			SELECT typname FROM unnest(params) WITH ORDINALITY u(type, place) JOIN pg_type ON pg_type.oid = type
			ORDER BY place), ' '),
		(SELECT typname FROM pg_type WHERE pg_type.oid = prorettype),
		concat_ws(' ',
			CASE WHEN repeated <> 0 AND arity = pronargs THEN 'variadic' END,
			CASE WHEN proisstrict THEN 'strict' END,
			CASE WHEN provolatile = 'v' THEN 'volatile' END,
			CASE WHEN arity > 0 AND NOT proleakproof AND name <> ALL ('` + neverFail + `') THEN 'fails' END)
	FROM signatures ORDER BY name, params`

// supportQuery lists the functions that serve operators, aggregates and indexes. Only those with an underscore
// are taken, since some others, such as bitand, are ClickHouse's too.
const supportQuery = `
	SELECT DISTINCT proname FROM pg_proc
	WHERE oid < 10000 AND proname ~ '_' AND proname NOT IN (SELECT name FROM (` + signaturesQuery + `) listed)
		AND NOT (proargtypes::oid[] || prorettype) && '{internal, cstring, trigger}'::regtype[]::oid[]
	ORDER BY 1`

const castsQuery = `
	SELECT source.typname, target.typname, castcontext
	FROM pg_cast JOIN pg_type source ON source.oid = castsource JOIN pg_type target ON target.oid = casttarget
	WHERE castcontext <> 'e' AND castsource <> casttarget ORDER BY 1, 2`

// TestFacts holds the embedded facts to what a real PostgreSQL 15 says.
func TestFacts(t *testing.T) {
	conn, err := pgconn.Connect(t.Context(), testpg.Start(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for path, query := range map[string]string{
		"facts/signatures.tsv": signaturesQuery, "facts/support.txt": supportQuery, "facts/casts.tsv": castsQuery,
	} {
		var want bytes.Buffer
		if _, err := conn.CopyTo(t.Context(), &want, "COPY ("+query+") TO STDOUT"); err != nil {
			t.Fatal(err)
		}
		if *update {
			if err := os.WriteFile(path, want.Bytes(), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if got, _ := os.ReadFile(path); !bytes.Equal(got, want.Bytes()) {
			t.Errorf("%s is out of date; run this test with -update:\n%s", path, cmp.Diff(want.String(), string(got)))
		}
	}
}
