package dialect

import (
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// oldServer has passed no probe, and has only the functions that these tests need.
func oldServer() *capability.Server {
	return capability.New(&capability.Build{
		Version: capability.Version{Major: 24, Minor: 3},
		Functions: wordSet("if ifNull isNull toUInt8 toDate toDate32 toDateTime64 addDays sum count toInt64 " +
			"toUInt16 toInt32 indexHint"),
	}, capability.Settings{})
}

func TestWhatAnOldServerLacksIsRefusedByName(t *testing.T) {
	for sql, want := range map[string]string{
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM " +
			"r) SELECT * FROM r": "WITH RECURSIVE needs ClickHouse 24.4",
		"SELECT clock_timestamp() FROM t":           "clock_timestamp needs ClickHouse 25.8",
		"CREATE TABLE u (a time)":                   "a column of type time needs ClickHouse 25.6",
		"SELECT regexp_count(name, 'a*') FROM t":    "needs ClickHouse 25.6",
		"INSERT INTO t (day) VALUES ('1800-01-01')": "1900 to 2299 needs ClickHouse 26.7",
		"SELECT sum(id), reverse(name) FROM t GROUP BY 2": "the function reverseUTF8, " +
			"which ClickHouse 24.3.0 lacks",
	} {
		request := requestFor(sql)
		request.Server = oldServer()
		_, err := Translate(request)
		if err == nil || sqlstate.Of(err).Code != sqlstate.FeatureNotSupported || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", sql, err, want)
		}
	}
}

// The cache must not put a far date where a near one has been, nor one server's translation in another's place.
func TestFarDatesReachNoOldServer(t *testing.T) {
	cache := NewCache()
	for _, server := range []*capability.Server{nil, oldServer()} {
		for _, condition := range []string{"day < '2024-01-01'", "day < '9999-12-31'", "day < $1"} {
			request := requestFor("SELECT id FROM t WHERE " + condition)
			request.Server, request.Values = server, []pgtypes.Value{{Text: "9999-12-31"}}
			got, err := cache.Translate(request)
			if err != nil {
				t.Fatal(err)
			}
			isFar := !strings.Contains(condition, "2024")
			if isSettled := strings.HasSuffix(got.Text, "NULL, true)"); isSettled != (isFar && server != nil) {
				t.Errorf("%s became %s", condition, got.Text)
			}
		}
	}
}
