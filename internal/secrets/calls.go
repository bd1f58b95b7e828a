package secrets

import (
	"regexp"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// argument is one argument of a call.
type argument struct {
	first sqllex.Token
	end   int
	// literal says that it holds a string, dotted a dot, and called a call.
	literal, dotted, called bool
	// named is the form key = value, which has no position.
	named bool
}

// call is a function or an engine that may be given a secret.
type call struct {
	name  string
	rule  rule
	depth int
	// database says that the statement creates a database, and fragment that
	// the statement is not known.
	database, fragment bool
	arguments          []argument
}

// rule returns the positions of a call's secrets, which may lie past its end.
type rule func(c *call) []int

// calls are by name in lower case.
var calls = func() map[string]rule {
	rules := map[string]rule{
		"redis": redis, "remote": remote, "remotesecure": remote, "map": pairs,
		"externaldistributed": at(5), "arrowflight": at(3), "ytsaurus": at(2), "datalakecatalog": literalsFrom(1),
		"odbc": at(0), "jdbc": at(0),
		"hmac": literalsFrom(2), "headers": at(), "header": at(), "extra_credentials": at(),
	}
	for _, name := range []string{"mysql", "postgresql", "mongodb", "materializedmysql", "materializedpostgresql"} {
		rules[name] = externalDatabase
	}
	for _, name := range []string{"encrypt", "decrypt", "trydecrypt", "aes_encrypt_mysql", "aes_decrypt_mysql"} {
		rules[name] = literalsFrom(1)
	}
	for _, name := range []string{
		"s3", "s3queue", "gcs", "oss", "cosn", "hudi", "deltalake",
		"deltalakes3", "iceberg", "icebergs3", "paimon", "paimons3",
	} {
		rules[name], rules[name+"cluster"] = s3(0), s3(1)
	}
	for _, name := range []string{"azureblobstorage", "azurequeue", "deltalakeazure", "icebergazure", "paimonazure"} {
		rules[name], rules[name+"cluster"] = azure(0), azure(1)
	}
	return rules
}()

var formatName = regexp.MustCompile(
	`(?i)^(auto|nosign|CSV|TSV|TabSeparated|TSKV|JSON|JSONL|JSONLines|NDJSON|BSON|Parquet|ORC|Arrow|Avro|` +
		`Native|Values|RowBinary|Protobuf|LineAsString|RawBLOB|MsgPack|Template|` +
		`CustomSeparated|Regexp|Npy|One|CapnProto|Form|` +
		`MySQLDump|SQLInsert|Markdown|XML|Vertical|Pretty|Null)` +
		`(With|Names|And|Types|Raw|Each|Row|Compact|Strings?|Columns|Object|As|` +
		`Metadata|Stream|Single|List|Confluent|Defaults|IgnoreSpaces)*$`)

func (c *call) isFormat(i int) bool {
	return i < len(c.arguments) && formatName.MatchString(c.arguments[i].first.Value())
}

func (c *call) literals(positions ...int) (literal []int) {
	for _, i := range positions {
		if i < len(c.arguments) && c.arguments[i].literal {
			literal = append(literal, i)
		}
	}
	return literal
}

func at(positions ...int) rule { return func(*call) []int { return positions } }

func literalsFrom(first int) rule {
	return func(c *call) (positions []int) {
		for i := first; i < len(c.arguments); i++ {
			positions = append(positions, c.literals(i)...)
		}
		return positions
	}
}

// pairs is map('key', 'value', ...).
func pairs(c *call) (positions []int) {
	for i := 0; i < len(c.arguments); i += 2 {
		if key := c.arguments[i].first; key.Kind == sqllex.String && isSecretName(key.Value()) {
			positions = append(positions, c.literals(i+1)...)
		}
	}
	return positions
}

// externalDatabase is (host, database, table, user, password), where a
// database engine names no table.
func externalDatabase(c *call) []int {
	switch isEngine := c.name != strings.ToLower(c.name); {
	case c.database:
		return []int{3}
	case c.fragment && isEngine:
		return []int{3, 4}
	}
	return []int{4}
}

// redis has the password third in the engine and fifth in the function.
func redis(c *call) []int {
	if c.name == "Redis" {
		return []int{2}
	}
	return []int{4}
}

// remote is (hosts, table, user, password), where the table is two arguments,
// a dotted name or a table function. What follows may be a sharding key.
func remote(c *call) []int {
	if len(c.arguments) < 4 {
		return nil
	}
	switch table := c.arguments[1]; {
	case table.called && !table.first.Is("currentDatabase"):
		// It could also be an expression that gives the database.
		return c.literals(3, 4)
	case table.dotted, table.first.Kind == sqllex.String && strings.Contains(table.first.Text, "."):
		return c.literals(3, 4)
	}
	return c.literals(4)
}

// s3 is (url, key id, secret key, session token, format...), where the format
// may come straight after the url or the secret key.
func s3(url int) rule {
	return func(c *call) []int {
		switch {
		case c.database:
			return literalsFrom(2)(c)
		case c.isFormat(url + 1):
			return nil
		case c.isFormat(url + 3):
			return []int{url + 2}
		}
		return []int{url + 2, url + 3}
	}
}

// azure is (url, container, path, account, key, format...), where a connection
// string stands for the url, the account and the key.
func azure(url int) rule {
	return func(c *call) []int {
		if c.isFormat(url + 3) {
			return nil
		}
		return []int{url + 4}
	}
}
