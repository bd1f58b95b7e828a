//go:build clients

package pgtypes

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

var update = flag.Bool("update", false, "rewrite "+formsFile+" from PostgreSQL's answers")

func postgresForm(t *testing.T, conn *pgconn.PgConn, typeName, input string) form {
	f := form{Type: typeName, Input: input}
	typ, _ := ByName(typeName)
	answer := conn.ExecParams(t.Context(), "SELECT $1, $1", [][]byte{
		append([]byte{}, input...),
	}, []uint32{uint32(typ.OID)}, nil, []int16{0, 1}).Read()
	if failure, ok := errors.AsType[*pgconn.PgError](answer.Err); ok {
		f.Error = failure.Code
	} else if answer.Err != nil {
		t.Fatal(answer.Err)
	} else {
		f.Text, f.Binary = string(answer.Rows[0][0]), hex.EncodeToString(answer.Rows[0][1])
	}
	return f
}

func TestAgainstPostgreSQL(t *testing.T) {
	conn, err := pgconn.Connect(t.Context(), testpg.Start(t, "timezone="+formsZone).URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())

	t.Run("recorded forms", func(t *testing.T) {
		var file bytes.Buffer
		for _, recorded := range readForms(t) {
			actual := postgresForm(t, conn, recorded.Type, recorded.Input)
			if err := json.NewEncoder(&file).Encode(actual); err != nil || actual != recorded && !*update {
				t.Errorf("%v\nrecorded %+v\n  actual %+v", err, recorded, actual)
			}
		}
		if *update {
			if err := os.WriteFile(formsFile, file.Bytes(), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	})

	t.Run("random values", func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		signed := func(limit int64) int64 { return random.Int64N(2*limit) - limit }
		for range 300 {
			for typeName, input := range map[string]string{
				"float8": strconv.FormatFloat(float64(signed(1<<(1+random.IntN(55))))*math.Pow10(int(signed(25))),
					'g', -1, 64),
				"float4": strconv.FormatFloat(float64(signed(1<<(1+random.IntN(28))))*math.Pow10(int(signed(8))),
					'g', -1, 32),
				"numeric":     fmt.Sprintf("%d.%0*de%d", signed(1e6), random.IntN(9), random.IntN(100), signed(12)),
				"timestamptz": string((&Clock{}).AppendTimestamp(nil, signed(1e16))),
				"date":        string(AppendDate(nil, signed(1e6))),
				"interval": fmt.Sprintf("%d mons %d.%d days %d us",
					signed(30), signed(3), random.IntN(4), signed(1e12)),
			} {
				if got, want := ourForm(typeName, input, ZoneNamed(formsZone)), postgresForm(t,
					conn, typeName, input); got != want {
					t.Errorf("\n got %+v\nwant %+v", got, want)
				}
			}
		}
	})

	t.Run("types", func(t *testing.T) {
		answer := conn.ExecParams(t.Context(),
			`SELECT concat_ws(' ', oid, typname, format_type(oid, NULL), typlen, typelem, typarray,
			typcategory, typtype, typispreferred::text) FROM pg_type t WHERE oid < 10000 AND typtype <> 'c'
			AND NOT EXISTS (SELECT FROM pg_type e WHERE e.oid = t.typelem AND e.typtype = 'c') ORDER BY oid`,
			nil, nil, nil, nil).Read()
		if answer.Err != nil || len(answer.Rows) != len(types().all) {
			t.Fatalf("PostgreSQL has %d types, and we %d: %v", len(answer.Rows), len(types().all), answer.Err)
		}
		for i, y := range types().all {
			got := fmt.Sprintf("%d %s %s %d %d %d %c %c %t", y.OID, y.Name,
				y.OID, y.Size, y.Elem, y.Array, y.Category, y.Class, y.Preferred)
			if want := string(answer.Rows[i][0]); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		for oid, modifier := range map[OID]int32{
			Numeric: NumericModifier(20, 3), ArrayOf(Varchar): 14, TimestampTZ: 3, Time: 0, Int4: 5,
		} {
			answer := conn.ExecParams(t.Context(),
				fmt.Sprintf("SELECT format_type(%d, %d)", oid, modifier), nil, nil, nil, nil).Read()
			if got, want := FormatType(oid, modifier), string(answer.Rows[0][0]); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}
