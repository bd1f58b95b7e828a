package secrets

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// withSecret are statements in which each %s is a secret string literal.
var withSecret = []string{
	"CREATE USER u IDENTIFIED BY %s",
	"create user u identified /* how */ with sha256_password by %s SETTINGS max_threads = 1",
	"ALTER USER u ADD IDENTIFIED WITH plaintext_password BY %s, bcrypt_password BY %s",
	"CREATE USER u IDENTIFIED WITH sha256_hash BY %s SALT %s",
	"SELECT * FROM remote('h', 'db', 't', 'u', %s)",
	"SELECT * FROM remote('h', db.t, 'u', %s, rand())",
	"SELECT * FROM remote('h', 'db.t', 'u', %s)",
	"SELECT * FROM remoteSecure('h', numbers(10), 'u', %s)",
	"SELECT * FROM remote('h', currentDatabase(), t, 'u', %s)",
	"SELECT * FROM remote('h', mysql('m', 'db', 't', 'u', %s), 'u', %s)",
	"SELECT * FROM remote(named, table = 't', password = %s)",
	"INSERT INTO FUNCTION mysql('h:3306', 'db', 't', 'u', %s) VALUES (1)",
	"SELECT * FROM postgresql ('h', 'db', 't', 'u', %s, 'schema')",
	"SELECT * FROM mongodb('h', 'db', 'c', 'u', %s, 'x Int8')",
	"SELECT * FROM redis('h', 'k', 'k String', 0, %s)",
	"SELECT * FROM s3('http://h/b/f', 'id', %s)",
	"SELECT * FROM s3('http://h/b/f', 'oneiric', %s, 'CSVWithNames', 'x Int8')",
	"SELECT * FROM s3('http://h/b/f', 'id', %s, %s, 'Parquet')",
	"SELECT * FROM s3Cluster('c', 'http://h/b/f', 'id', %s, headers('Key' = %s))",
	"SELECT * FROM s3(named, secret_access_key = %s, format = 'CSV')",
	"SELECT * FROM icebergS3('http://h/b', 'id', %s)",
	"SELECT * FROM azureBlobStorage('http://h', 'c', 'p', 'account', %s, 'CSV')",
	"SELECT * FROM url('http://h/f', 'CSV', headers('Authorization' = %s, 'X-Key' = %s))",
	"SELECT encrypt('aes-128-cbc', %s, %s), decrypt('aes-128-cbc', c, %s)",
	"SET param_key = %s, param_other = %s",
	"INSERT INTO r VALUES ('SELECT 1', {'param_key': %s})",
	"SELECT HMAC('sha256', message, %s)",
	"CREATE TABLE t (x Int8) ENGINE = MySQL('h', 'db', 't', 'u', %s)",
	"CREATE TABLE t (k String) ENGINE = Redis('h', 0, %s) PRIMARY KEY k",
	"CREATE TABLE t (x Int8) ENGINE = S3Queue('http://h/b/*', 'id', %s, 'CSV')",
	"CREATE TABLE t (x Int8) ENGINE = Kafka SETTINGS kafka_broker_list = 'h', kafka_sasl_password = %s",
	"CREATE DATABASE d ENGINE = PostgreSQL('h', 'db', 'u', %s, 'schema')",
	"CREATE DICTIONARY d (k UInt64) PRIMARY KEY k SOURCE(CLICKHOUSE(USER " +
		"'u' PASSWORD %s TABLE 't')) LAYOUT(FLAT()) LIFETIME(0)",
	"CREATE NAMED COLLECTION n AS anything = %s, other = %s NOT OVERRIDABLE",
	"ALTER NAMED COLLECTION n SET anything = %s",
	"BACKUP TABLE t TO S3('http://h/b', 'id', %s)",
	"BACKUP TABLE t TO Disk('d', 'f.zip') SETTINGS password = %s",
	"INSERT INTO r VALUES ('SELECT 1', {'s3_secret_access_key': %s}), ('SELECT 2', map('a', 'b', 'password', %s))",
}

func fill(statement, literal string) string { return strings.ReplaceAll(statement, "%s", literal) }

func TestSecretsAreHiddenAndNothingElse(t *testing.T) {
	for _, statement := range withSecret {
		if got, want := Mask(fill(statement, `'it\'s, (x'`)), fill(statement, hiddenLiteral); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// Every function and engine that the server has is called with numbered
// arguments, and what its query log hides of them we must hide too.
func TestWeHideWhatClickHouseHides(t *testing.T) {
	node := testnode.Start(t, testnode.Options{})
	templates := node.Query(t, `
		SELECT 'SELECT * FROM ' || name || '(%s)' FROM system.table_functions WHERE name NOT ILIKE 'view%'
		UNION ALL SELECT 'SELECT ' || name || '(%s)' FROM system.functions WHERE match(name, '(?i)crypt|hmac')
		UNION ALL SELECT 'CREATE TABLE t (x Int8) ENGINE = ' || name || '(%s)'
		FROM system.table_engines WHERE name NOT LIKE '%MergeTree'
		UNION ALL SELECT 'CREATE DATABASE d ENGINE = ' || name || '(%s)' FROM system.database_engines`)
	arguments := []string{"'a0'", "'a1'", "'a2'", "'a3'", "'a4'", "'a5'", "'a6'"}
	var sent []string
	for template := range strings.SplitSeq(templates, "\n") {
		for _, count := range []int{4, len(arguments)} {
			sent = append(sent, fill(template, strings.Join(arguments[:count], ", ")))
			node.Query(t, "EXPLAIN AST "+sent[len(sent)-1])
		}
	}
	node.Query(t, "SYSTEM FLUSH LOGS")
	logged := strings.Split(node.Query(t, `SELECT replaceAll(query, '\n', ' ') FROM system.query_log
		WHERE query LIKE 'EXPLAIN%' AND type = 'QueryFinish' ORDER BY event_time_microseconds FORMAT TSVRaw`), "\n")
	if len(logged) != len(sent) || !strings.Contains(strings.Join(logged, ""), Hidden) {
		t.Fatalf("sent %d statements and the log has %d, or hides nothing", len(sent), len(logged))
	}
	for i, theirs := range logged {
		ours := Mask(sent[i])
		for _, argument := range arguments {
			if strings.Contains(ours, argument) && !strings.Contains(theirs, strings.Trim(argument, "'")) {
				t.Errorf("ClickHouse logs %s\nbut we keep %s", theirs, ours)
				break
			}
		}
	}
}

func TestOtherPlaces(t *testing.T) {
	for _, c := range [][2]string{
		{"SELECT * FROM url('https://u:p@ss@h/f?a=b')", "SELECT * FROM url('https://u:[HIDDEN]@h/f?a=b')"},
		{
			"SELECT * FROM mongodb('mongodb://u:a/b@h:1/db', 'c', 'x Int8')",
			"SELECT * FROM mongodb('mongodb://u:[HIDDEN]@h:1/db', 'c', 'x Int8')",
		},
		{
			"SELECT * FROM url('http://h/f?X-Amz-Signature=abc&x=1')",
			"SELECT * FROM url('http://h/f?X-Amz-Signature=[HIDDEN]&x=1')",
		},
		{
			"WITH 'key' AS k, 'shown' AS s SELECT encrypt('aes-128-cbc', c, k), s",
			"WITH '[HIDDEN]' AS k, 'shown' AS s SELECT encrypt('aes-128-cbc', c, '[HIDDEN]'), s",
		},
		{
			"WITH unhex('6b') AS a, concat(a, 'y', 1) AS b SELECT decrypt('aes-128-cbc', c, b)",
			"WITH unhex('[HIDDEN]') AS a, concat(a, '[HIDDEN]', 1) AS b SELECT decrypt('aes-128-cbc', c, '[HIDDEN]')",
		},
		{
			"SELECT *, 'pw'::String AS p FROM remote('h', db, t, 'u', p)",
			"SELECT *, '[HIDDEN]'::String AS p FROM remote('h', db, t, 'u', '[HIDDEN]')",
		},
		{"SELECT 'DSN=d;Pwd={a;b};Uid=u'", "SELECT 'DSN=d;Pwd=[HIDDEN];Uid=u'"},
		{
			"SELECT * FROM azureBlobStorage('AccountName=a;AccountKey=k/k==;', 'c', 'p', 'CSV')",
			"SELECT * FROM azureBlobStorage('AccountName=a;AccountKey=[HIDDEN];', 'c', 'p', 'CSV')",
		},
		{"SELECT 1 -- isn't remote('h', d.t, 'u', 'pw')\n", "SELECT 1 -- isn't remote('h', d.t, 'u', '[HIDDEN]')\n"},
		{"CREATE USER u IDENTIFIED BY 'never closed", "CREATE USER u IDENTIFIED BY '[HIDDEN]'"},
		{"CREATE USER 'u IDENTIFIED BY 'pw'", "CREATE USER 'u IDENTIFIED BY '[HIDDEN]'"},
		{"CREATE USER u IDENTIFIED BY 'it's pw'", "CREATE USER u IDENTIFIED BY '[HIDDEN]'"},
		{"SELECT map('password', 'never closed", "SELECT map('password', '[HIDDEN]'"},
		{`CREATE USER u IDENTIFIED BY "pw"`, "CREATE USER u IDENTIFIED BY '[HIDDEN]'"},
		{
			"SELECT * FROM mysql('h', 'db', 't', 'u', concat('p', 'w')",
			"SELECT * FROM mysql('h', 'db', 't', 'u', '[HIDDEN]'",
		},
		{"SELECT * FROM mysql('h', 'db', 't', 'u, 'pw')", "SELECT * FROM mysql('[HIDDEN]'"},
		{
			"SELECT * FROM `mysql`('h', 'db', 't', 'u', $$pw$$)",
			"SELECT * FROM `mysql`('h', 'db', 't', 'u', '[HIDDEN]')",
		},
		{`SELECT '{"password": "pw"}'`, `SELECT '{"password": \'[HIDDEN]\'}'`},
	} {
		if got := Mask(c[0]); got != c[1] {
			t.Errorf("got  %s\nwant %s", got, c[1])
		}
	}
}

var withoutSecret = []string{
	"SELECT 1",
	"SELECT count() FROM events WHERE name = 'it''s' AND day > today() - 7 GROUP BY region ORDER BY 1",
	"SELECT * FROM s3('http://h:9000/b/a@b.csv', 'CSV', 'x Int8')",
	"SELECT * FROM s3('http://h/b', NOSIGN, 'Parquet')",
	"SELECT * FROM remote('h', db, t, 'u')",
	"SELECT * FROM remote('h', db.t, 'u', rand())",
	"SELECT decrypt('aes-128-cbc', data, key_column) FROM t",
	"UPDATE t SET param_name = 'a' WHERE param_value = 'b'",
	"SELECT 'x' AS label, decrypt('aes-128-cbc', data, key_column) FROM t",
	"SELECT identified, password FROM t WHERE password = other ORDER BY 'x'",
	"INSERT INTO t SETTINGS insert_deduplication_token = 'batch 1' VALUES (map('k', " +
		"'v'), 'Forgot password', 'it''s a secret')",
}

func TestTextWithoutSecretsIsKept(t *testing.T) {
	for _, sql := range withoutSecret {
		if got := Mask(sql); got != sql {
			t.Errorf("got  %s\nwant %s", got, sql)
		}
	}
	if allocations := testing.AllocsPerRun(10, func() { Mask(withoutSecret[1]) }); allocations > 0 {
		t.Errorf("an ordinary query took %v allocations", allocations)
	}
}

func TestMessages(t *testing.T) {
	for _, c := range []struct{ message, query, want string }{
		{"Syntax error: failed at position 45 ('pw'): 'pw' x. Expected end", "CREATE USER u IDENTIFIED BY 'pw' x",
			"Syntax error: failed at position 45 ('[HIDDEN]'): '[HIDDEN]' x. Expected end"},
		{"failed at: 'a-long-passw", "CREATE USER u IDENTIFIED BY 'a-long-password'", "failed at: '[HIDDEN]"},
		{"Can't run SET param_key = 'pw'. It's down", "", "Can't run SET param_key = '[HIDDEN]'. It's down"},
		{"a table is missing", "CREATE USER u IDENTIFIED BY 'a'", "a table is missing"},
		{"Can't connect: while executing mysql('h', 'd', 't', 'u', 'pw'). It's down", "",
			"Can't connect: while executing mysql('h', 'd', 't', 'u', '[HIDDEN]'). It's down"},
		{`in 'SELECT * FROM mysql(\'h\', \'d\', \'t\', \'u\', \'pw\')'`, "", `in 'SELECT * FROM mysql('[HIDDEN]'`},
		{
			"parse clickhouse://u:pw@h:9000/db?password=pw2&x=1: bad", "",
			"parse clickhouse://u:[HIDDEN]@h:9000/db?password=[HIDDEN]&x=1: bad",
		},
		{
			"Setting 'my_password' is unknown: password is incorrect", "",
			"Setting 'my_password' is unknown: password is incorrect",
		},
	} {
		if got := MaskMessage(c.message, c.query); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestSettings(t *testing.T) {
	for _, c := range [][3]string{
		{"max_threads", "4", "4"},
		{"S3_SECRET_ACCESS_KEY", "k", Hidden},
		{"format_avro_schema_registry_url", "http://u:pw@h", "http://u:[HIDDEN]@h"},
	} {
		if got := MaskSetting(c[0], c[1]); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
}

func TestNoSecretSurvivesNestingOrQuoting(t *testing.T) {
	const marker = "Zq7Zq7Zq7"
	rapid.Check(t, func(t *rapid.T) {
		noise := rapid.StringOfN(rapid.RuneFrom([]rune(`'"\,;()$ -/*=a`+"`\n")), 0, 5, -1)
		secret := noise.Draw(t, "head") + marker + noise.Draw(t, "tail")
		query := fill(rapid.SampledFrom(withSecret).Draw(t, "statement"), sqllex.QuoteString(secret))
		shown := []string{MaskMessage("Can't run "+query+". It's broken", ""), MaskMessage("at ("+secret+")", query)}
		for range rapid.IntRange(0, 3).Draw(t, "nesting") {
			query = "INSERT INTO r VALUES (" + sqllex.QuoteString("\n"+query) + ")"
		}
		client := "INSERT INTO r VALUES ('" + strings.ReplaceAll(query, "'", "''") + "')"
		shown = append(shown, Mask(query), MaskWith(client, sqllex.Standard), MaskMessage("near "+client, client),
			Mask(query[:rapid.IntRange(0, len(query)).Draw(t, "cut")]))
		for _, text := range shown {
			if strings.Contains(text, marker) {
				t.Fatalf("the secret is in %s", text)
			}
		}
	})
}

// Work that grew with the square of these would take minutes.
func TestHostileTextTakesLinearTime(t *testing.T) {
	for _, piece := range []string{
		"map /* ", "s3(", "map(1,", "password ", "://a:", "'secret=", `password\'`, "encrypt('a','b',",
	} {
		text := "IDENTIFIED BY 'pw' '" + strings.Repeat(piece, 200_000/len(piece))
		for _, masked := range []string{
			Mask(text), Mask(text[:19] + text[20:]), MaskMessage("x; "+text[20:]+" IDENTIFIED BY 'pw'", ""),
		} {
			if strings.Contains(masked, "'pw'") {
				t.Errorf("with %q the password is still there", piece)
			}
		}
	}
}

func FuzzMask(f *testing.F) {
	for _, statement := range withSecret {
		f.Add(fill(statement, "'pw'"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, masked := range []string{Mask(text), MaskWith(text, sqllex.Standard), MaskMessage(text, text)} {
			if masked != text && !strings.Contains(masked, Hidden) {
				t.Fatalf("%q changed to %q with nothing hidden", text, masked)
			}
		}
	})
}

func BenchmarkMaskOrdinaryQuery(b *testing.B) {
	for b.Loop() {
		Mask(withoutSecret[1])
	}
}
