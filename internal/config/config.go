// Package config reads clickrunner's configuration from its file, its
// variables and its flags, and checks it.
package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/ch/embedded"
)

// DefaultListen is where clients connect unless the configuration says otherwise.
const DefaultListen = "127.0.0.1:5490"

// AdminPasswordVariable stands for users.admin.password.
const AdminPasswordVariable = variablePrefix + "ADMIN_PASSWORD"

const variablePrefix = "CLICKRUNNER_"

// Config is a checked configuration, with its defaults filled in.
type Config struct {
	Listen     string
	HTTPListen string
	// HTTPHosts are further names under which the console answers without TLS.
	HTTPHosts []string
	DataDir   string
	// ClickHouse is the home server and service account. Nil is the embedded engine.
	ClickHouse   *chconn.Endpoint
	Unrestricted *chconn.Endpoint

	// State is the URL, with its password, of the PostgreSQL that proxies share. It is empty for a proxy on its own.
	State string
	// StateLease is zero for the default.
	StateLease time.Duration
	// AdvertiseHost is where other proxies send clients while this one leads. Empty is the host that it listens on.
	AdvertiseHost string

	CertFile, KeyFile string
	// AllowPlaintext permits listening beyond loopback without TLS.
	AllowPlaintext bool

	LoadBalancing cluster.Balancing
	// Clusters are shards of replicas, by name.
	Clusters map[string][][]chconn.Endpoint
	// Users are passwords, by name.
	Users map[string]string
	// Dialect is what sessions start in, unless UserDialects has one for their user. Empty is auto.
	Dialect      string
	UserDialects map[string]string

	LogLevel  zerolog.Level
	LogFormat LogFormat

	Limits Limits
	// Zero values of these are the engine's defaults.
	HistoryDatabase string
	HistoryDays     int
	HistoryNode     chconn.NodeID
	// ShutdownTimeout is how long a stop waits for the running writes of durable runners.
	ShutdownTimeout time.Duration
}

// Limits bound what the server holds and waits for. Zero is the default of the
// part that enforces the limit.
type Limits struct {
	Connections, Statements, Portals            int
	Memory, MessageSize, SpoolSize, QueueMemory int
	LoginTime, FrozenTime                       time.Duration
}

// LogFormat is how log lines are written.
type LogFormat string

// The log formats.
const (
	LogAuto LogFormat = "auto" // text on a terminal, otherwise JSON
	LogText LogFormat = "text"
	LogJSON LogFormat = "json"
)

// Sources are where a configuration comes from. Flags beat variables, which
// beat the file.
type Sources struct {
	// File may be empty.
	File string
	// Variable looks up an environment variable.
	Variable func(name string) (value string, ok bool)
	// Flags are values by key, such as "data_dir".
	Flags map[string]string
}

// Load reads and checks a configuration. Its errors quote no password.
func Load(sources Sources) (*Config, error) {
	c := &Config{
		Listen: DefaultListen, LogLevel: zerolog.InfoLevel, LogFormat: LogAuto, ShutdownTimeout: time.Minute,
		Clusters: map[string][][]chconn.Endpoint{}, Users: map[string]string{},
	}
	r := reader{config: c, keys: c.keys(), variable: sources.Variable, values: map[string]value{}}
	if sources.File != "" {
		if err := r.readFile(sources.File); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.keys)) {
		variable := Variable(name)
		if text, _ := sources.Variable(variable); text != "" {
			r.values[name] = value{text: text, origin: variable, literal: true}
		}
		if text, ok := sources.Flags[name]; ok {
			r.values[name] = value{text: text, origin: "--" + strings.ReplaceAll(name, "_", "-")}
		}
		if err := r.apply(name); err != nil {
			return nil, err
		}
	}
	if password, _ := sources.Variable(AdminPasswordVariable); password != "" {
		c.Users[embedded.AdminUser] = password
	}
	if err := c.complete(sources); err != nil {
		return nil, err
	}
	return c, nil
}

// Variable returns the name of the environment variable for a key.
func Variable(key string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

// complete fills in and checks what depends on more than one key.
func (c *Config) complete(sources Sources) error {
	if c.DataDir == "" {
		base, _ := sources.Variable("XDG_DATA_HOME")
		if base == "" {
			home, err := os.UserHomeDir()
			if err != nil {
				return fmt.Errorf("set data_dir: %w", err)
			}
			base = filepath.Join(home, ".local", "share")
		}
		c.DataDir = filepath.Join(base, "clickrunner")
	}
	if (c.CertFile == "") != (c.KeyFile == "") {
		return errors.New("tls needs both cert_file and key_file")
	}
	if c.HTTPListen == c.Listen && !strings.HasSuffix(c.Listen, ":0") {
		return fmt.Errorf("listen and http_listen are both %s: give each a port of its own", c.Listen)
	}
	if c.ClickHouse != nil {
		return nil
	}
	if c.State != "" {
		return errors.New("state needs clickhouse: proxies that stand in for each other must have the same home " +
			"server, and the embedded ClickHouse would be lost with its machine")
	}
	for user, password := range c.Users {
		if user != embedded.AdminUser {
			return fmt.Errorf("users.%s: the embedded ClickHouse has only the user %s; "+
				"set clickhouse to use a server with others", user, embedded.AdminUser)
		}
		if password == "" {
			return errors.New("users.admin.password is empty: leave it out to have one generated")
		}
	}
	return nil
}
