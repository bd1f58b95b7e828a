package embedded

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/clickrunner/clickrunner/internal/datadir"
)

// Paths within Options.Dir.
const (
	// startDir has the files that the engine reads only while it starts.
	startDir   = "start"
	configFile = startDir + "/config.xml"
	usersFile  = startDir + "/users.xml"
	scriptFile = startDir + "/start.sql"
	// userFilesDir is the engine's working directory, so file('a.csv') is in it.
	userFilesDir = "user_files"
	// statusFile is locked by the engine while it runs.
	statusFile = "status"
	// lockFile is locked for as long as the engine's process is there, and so also while it starts.
	lockFile = "process.lock"
)

// The configured default database is an overlay that reads table names as
// file paths, so it gets a name that nobody uses and `default` is a real one.
const configTemplate = `<clickhouse>
<listen_host>127.0.0.1</listen_host>
<tcp_port>%d</tcp_port>
<http_port>%d</http_port>
<users_config>%s</users_config>
<default_database>_local</default_database>
<query_log>
  <database>system</database>
  <table>query_log</table>
  <partition_by>toYYYYMM(event_date)</partition_by>
  <ttl>event_date + INTERVAL 30 DAY DELETE</ttl>
  <flush_interval_milliseconds>1000</flush_interval_milliseconds>
</query_log>
%s
</clickhouse>`

// The default profile undoes the library's departures from a server's
// defaults; poll_interval keeps idle connections from delaying a stop.
//
// The engine's own start-up connection must log in as `default` without a
// password. It holds that user's only session, which shuts everyone else out.
const usersTemplate = `<clickhouse>
<profiles>
  <default>
    <mutations_sync>0</mutations_sync>
    <implicit_select>0</implicit_select>
    <allow_introspection_functions>0</allow_introspection_functions>
    <storage_file_read_method>pread</storage_file_read_method>
    <poll_interval>1</poll_interval>
  </default>
  <startup><max_sessions_for_user>1</max_sessions_for_user><log_queries>0</log_queries></startup>
  %s
</profiles>
<users>
  <default>
    <password></password>
    <networks><ip>127.0.0.1</ip><ip>::1</ip></networks>
    <profile>startup</profile>
    <grants>
      <query>GRANT SYSTEM LISTEN ON *.*</query>
      <query>GRANT CREATE DATABASE ON default.*</query>
    </grants>
  </default>
  %s
</users>
<roles>%s</roles>
</clickhouse>`

const userTemplate = `<%[1]s>
  <password_sha256_hex>%[2]x</password_sha256_hex>
  <networks><ip>127.0.0.1</ip></networks>
  <profile>user_%[1]s</profile>
  <default_database>default</default_database>
  <grants>%[3]s</grants>
</%[1]s>`

// writeFiles prepares o.Dir for a start.
func (o Options) writeFiles() error {
	for _, dir := range []string{startDir, userFilesDir, "metadata"} {
		if err := datadir.MakeDir(o.path(dir)); err != nil {
			return err
		}
	}
	// Unless `system` is a stored database from the first start on, its query log is lost at the second.
	if system := o.path("metadata/system.sql"); !exists(system) {
		attach := fmt.Sprintf("ATTACH DATABASE _ UUID '%s'\nENGINE = Atomic\n", uuid.New())
		if err := datadir.WriteFile(system, strings.NewReader(attach)); err != nil {
			return err
		}
	}
	config := fmt.Sprintf(configTemplate, o.Port, o.HTTPPort, html.EscapeString(o.path(usersFile)), o.Config)
	return errors.Join(
		os.WriteFile(o.path(configFile), []byte(config), 0o600),
		os.WriteFile(o.path(usersFile), []byte(o.users()), 0o600),
		os.WriteFile(o.path(scriptFile), []byte(o.script()), 0o600),
	)
}

func (o Options) path(name string) string { return filepath.Join(o.Dir, name) }

func (o Options) users() string {
	var profiles, users, roles strings.Builder
	for _, user := range o.Users {
		fmt.Fprintf(&profiles, "<user_%[1]s><profile>default</profile>%[2]s</user_%[1]s>", user.Name, user.Profile)
		fmt.Fprintf(&users, userTemplate, user.Name, sha256.Sum256([]byte(user.Password)), grantQueries(user.Grants))
	}
	for _, role := range o.Roles {
		fmt.Fprintf(&roles, "<%[1]s><grants>%[2]s</grants></%[1]s>", role.Name, grantQueries(role.Grants))
	}
	return fmt.Sprintf(usersTemplate, &profiles, &users, &roles)
}

func grantQueries(grants []string) string {
	var queries strings.Builder
	for _, grant := range grants {
		if !strings.HasPrefix(grant, "REVOKE ") {
			grant = "GRANT " + grant
		}
		fmt.Fprintf(&queries, "<query>%s</query>", html.EscapeString(grant))
	}
	return queries.String()
}

// script opens the listeners and then reports their ports, which tells the
// parent that the engine is ready.
func (o Options) script() string {
	listenHTTP, httpPort := "", "0"
	if o.HTTP {
		listenHTTP, httpPort = "SYSTEM START LISTEN HTTP;", "getServerPort('http_port')"
	}
	return fmt.Sprintf(`CREATE DATABASE IF NOT EXISTS default;
SYSTEM START LISTEN TCP; %s
SELECT getServerPort('tcp_port'), %s INTO OUTFILE '%s' APPEND FORMAT TSV;`, listenHTTP, httpPort, readyPipe)
}
