package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rs/zerolog"
	"pgregory.net/rapid"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/config"
)

type table = map[string]string

func sources(t *testing.T, text string, variables, flags table) config.Sources {
	file := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Sources{File: file, Flags: flags, Variable: func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	}}
}

func load(t *testing.T, sources config.Sources) *config.Config {
	t.Helper()
	loaded, err := config.Load(sources)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

const sample = `listen: 127.0.0.1:6000
data_dir: /var/lib/clickrunner
clickhouse: clickhouse://svc:${SVC_PW}@db1:9000  # the home server
tls: {cert_file: /etc/server.crt, key_file: /etc/server.key}
load_balancing: in_order
limits:
  spool_size: 1.5 GiB
  login_time: 5s
clusters:
  staging:
    shards:
      - replicas: ["clickhouse://runner:pw@s1a:9000", "clickhouse://runner:pw@s1b"]
      - replicas: clickhouse://s2
users:
  alice: {password: "${ALICE_PW}"}
  bob: {password: 007}
  carol: {password: "$${x}$y"}
`

func TestFileAsPeopleSaveIt(t *testing.T) {
	want := &config.Config{
		Listen: "127.0.0.1:6000", DataDir: "/var/lib/clickrunner",
		CertFile: "/etc/server.crt", KeyFile: "/etc/server.key",
		ClickHouse: &chconn.Endpoint{Address: "db1:9000", User: "svc", Password: "s"},
		Clusters: map[string][][]chconn.Endpoint{"staging": {
			{
				{Address: "s1a:9000", User: "runner", Password: "pw"},
				{Address: "s1b:9000", User: "runner", Password: "pw"},
			},
			{{Address: "s2:9000", User: "default"}},
		}},
		Users:    table{"alice": "a: b #", "bob": "007", "carol": "${x}$y"},
		LogLevel: zerolog.InfoLevel, LogFormat: config.LogAuto, ShutdownTimeout: time.Minute,
		Limits: config.Limits{SpoolSize: 3 << 29, LoginTime: 5 * time.Second},
	}
	want.LoadBalancing, _ = cluster.ParseBalancing("in_order")
	for name, text := range (table{
		"clean":      sample,
		"Windows":    "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"delimiters": "---\n" + sample + "---\n",
		"upper case": strings.Replace(sample, "in_order", "IN_ORDER", 1),
		"empty keys": sample + "http_listen:\nlog:\n",
	}) {
		got := load(t, sources(t, text, table{"SVC_PW": "s", "ALICE_PW": "a: b #"}, nil))
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	from := sources(t, "listen: ${UNSET}\nhttp_listen: file:1\ndata_dir: beside\nusers: {admin: {password: file}}",
		table{
			"CLICKRUNNER_LISTEN": "variable:1", "CLICKRUNNER_HTTP_LISTEN": "variable:2",
			"CLICKRUNNER_ADMIN_PASSWORD": "${as is}",
		},
		table{"listen": "flag:1"})
	got := load(t, from)
	if diff := cmp.Diff(
		[]string{"flag:1", "variable:2", filepath.Join(filepath.Dir(from.File), "beside"), "${as is}"},
		[]string{got.Listen, got.HTTPListen, got.DataDir, got.Users["admin"]},
	); diff != "" {
		t.Error(diff)
	}
}

func TestTheConsolesKeys(t *testing.T) {
	for _, hosts := range []string{"a.example, b", "a.example. b", "[a.example, b]", "\n  - a.example\n  - b"} {
		got := load(t, sources(t, "http_hosts: "+hosts, nil, nil)).HTTPHosts
		if diff := cmp.Diff([]string{"a.example", "b"}, got); diff != "" {
			t.Errorf("%s: %s", hosts, diff)
		}
	}
	for text, want := range (table{
		"http_hosts: a.example;b":              "separated by commas",
		"http_hosts: [a: 80]":                  "list of single values",
		"http_listen: " + config.DefaultListen: "a port of its own",
	}) {
		if _, err := config.Load(sources(t, text, nil, nil)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAnyPasswordGoesIntoADSN(t *testing.T) {
	variables := table{}
	from := sources(t, "clickhouse: clickhouse://svc:${PW}@db1:9000", variables, nil)
	rapid.Check(t, func(t *rapid.T) {
		variables["PW"] = rapid.String().Draw(t, "password")
		got, err := config.Load(from)
		if err != nil || got.ClickHouse.Password != variables["PW"] || got.ClickHouse.Address != "db1:9000" {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestMistakesAreNamedWithoutTheirSecrets(t *testing.T) {
	for text, want := range (table{
		"listen: a:1\nlisen: b:1": `line 2: unknown key "lisen"`,
		"tls:\n  cert_file: a\n  key: b": `line 3: unknown key "key": ` +
			`tls takes cert_file, key_file`,
		"tls.cert_file: a":                      `line 1: unknown key "tls.cert_file"`,
		"listen: a:1\n\nlisten: b:1":            `line 3: "listen" is already given on line 1`,
		"listen: 5490":                          `line 1: listen: "5490" is not a host and port`,
		"listen: [a:1]":                         "line 1: listen takes a single value",
		"listen:a:1":                            "line 1: the configuration must be made of",
		"listen: a:1\n---\nlisten: b:1":         "line 3: a second document",
		"tls:\n\tcert_file: a":                  "line 2 has a tab",
		"":                                      "is empty",
		"tls: {cert_file: a}":                   "both cert_file and key_file",
		"limits: {spool_size: '1,5GB'}":         "is not a size",
		"limits: {connections: 0}":              "from 1 up",
		"history_days: 99999":                   "more than 10000",
		"load_balancing: best":                  "line 1: load_balancing",
		"clickhouse: ${NOWHERE}":                "line 1: clickhouse: the variable NOWHERE is not set",
		"clickhouse: ${EMPTY}":                  "its variable is empty",
		"clickhouse: clickhouse://u:secret/x@h": "line 1: clickhouse: not a valid DSN",
		"users: {admin: {password:secret}}":     "password needs a space",
		"users: {admin: secret}":                "user admin must be made of",
		"users:\n  admin:\n    password: !secret": "line 3: the password " +
			"of user admin must be a single value",
		"users: {admin: {password: '${secret'}}":              "must start a variable",
		"users:\n  admin:":                                    "line 2: user admin has no password",
		"users: {admin: {password: ''}}":                      "password is empty",
		"users: {alice: {password: secret}}":                  "has only the user admin",
		"clusters:\n  c:\n    shards: []":                     "line 2: cluster c has no shards",
		"clusters:\n  c:\n    shards:\n    - replica: [a]":    `line 4: unknown key "replica"`,
		"clusters: {c: {shards: [{replicas: [u:secret@h]}]}}": "a replica of shard 1 of cluster c: not a valid DSN",
	}) {
		from := sources(t, text, table{"EMPTY": ""}, nil)
		_, err := config.Load(from)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
