// Package testnode starts real ClickHouse nodes for tests. A node ends with
// the test binary even if nothing closes it.
package testnode

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/ch/embedded"
)

// Admin is the user of every node that has every grant.
const Admin = embedded.AdminUser

// User is a further user of a node.
type User = embedded.User

// Role is a role that users can be granted.
type Role = embedded.Role

// Options describe a node. The zero value is a node in UTC with only Admin.
type Options struct {
	Users []User
	Roles []Role
	// Clusters become remote_servers: by name, shards of replicas, reached as Admin.
	Clusters map[string][][]*Node
	TimeZone string
	// Config holds further elements of ClickHouse's server configuration.
	Config string
}

// Node is a running ClickHouse with a query log.
type Node struct {
	// Addr and HTTPAddr are the host and port of each protocol. They outlast restarts.
	Addr, HTTPAddr string

	// process is nil for an outside server, which may need TLS and other options in its DSN.
	process    *embedded.Process
	isSecure   bool
	dsnOptions string
}

// Start starts a node that ends with the test.
func Start(t testing.TB, options Options) *Node {
	t.Helper()
	node, err := Launch(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(node.Close)
	return node
}

// Launch starts a node that the caller closes, for tests to share.
func Launch(options Options) (*Node, error) {
	ctx := context.Background()
	library, err := embedded.Library(ctx, zerolog.New(os.Stderr))
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "testnode")
	if err != nil {
		return nil, err
	}
	process, err := embedded.Start(ctx, embedded.Options{
		Library: library, Dir: dir, HTTP: true, TimeZone: cmp.Or(options.TimeZone, "UTC"),
		Users: withAdmin(options.Users), Roles: options.Roles, Config: options.config(),
	})
	if err != nil {
		os.RemoveAll(dir)
		return nil, err
	}
	return &Node{Addr: process.Addr(), HTTPAddr: process.HTTPAddr(), process: process}, nil
}

func withAdmin(users []User) []User {
	return append([]User{embedded.Admin(Password)}, users...)
}

func (o Options) config() string {
	var config strings.Builder
	config.WriteString(o.Config + "<remote_servers>")
	for name, shards := range o.Clusters {
		fmt.Fprintf(&config, "<%s>", name)
		for _, replicas := range shards {
			config.WriteString("<shard>")
			for _, replica := range replicas {
				fmt.Fprintf(&config,
					"<replica><host>127.0.0.1</host><port>%d</port><user>%s</user><password>%s</password></replica>",
					replica.process.Options().Port, Admin, html.EscapeString(Password))
			}
			config.WriteString("</shard>")
		}
		fmt.Fprintf(&config, "</%s>", name)
	}
	return config.String() + "</remote_servers>"
}

// DSN reaches the database `default` as Admin.
func (n *Node) DSN() string { return n.DSNAs(Admin, Password) }

// DSNAs reaches the database `default` as a user.
func (n *Node) DSNAs(user, password string) string { return DSN(n.Addr, user, password) + n.dsnOptions }

// DSN reaches the database `default` at addr.
func DSN(addr, user, password string) string {
	return (&url.URL{
		Scheme: "clickhouse", User: url.UserPassword(user, password), Host: addr, Path: "/default",
	}).String()
}

// Query runs sql as Admin, and returns its result as TSV without the last newline.
func (n *Node) Query(t testing.TB, sql string) string {
	t.Helper()
	result, err := n.QueryAs(Admin, Password, sql)
	if err != nil {
		t.Fatalf("%.200s: %v", sql, err)
	}
	return result
}

// QueryAs is Query as any user. It goes over HTTP, so it shares no code with
// what is under test.
func (n *Node) QueryAs(user, password, sql string) (string, error) {
	scheme := "http://"
	if n.isSecure {
		scheme = "https://"
	}
	request, err := http.NewRequest(http.MethodPost,
		scheme+n.HTTPAddr+"/?database=default&wait_end_of_query=1", strings.NewReader(sql))
	if err != nil {
		return "", err
	}
	request.SetBasicAuth(user, password)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s", body)
	}
	return strings.TrimSuffix(string(body), "\n"), err
}

// PID is the node's process id, until it restarts.
func (n *Node) PID() int { return n.process.PID() }

// Kill ends the node as a crash would, and keeps its data.
func (n *Node) Kill() { n.process.Kill() }

// Stop shuts the node down in order, and keeps its data.
func (n *Node) Stop() { n.process.Stop() }

// Restart kills the node if it runs, and starts it on the same data and ports.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	n.restart(t, n.process.Options())
}

// RestartWithUsers is Restart with other users beside Admin, which is the only
// way to add, change or drop one.
func (n *Node) RestartWithUsers(t testing.TB, users ...User) {
	t.Helper()
	options := n.process.Options()
	options.Users = withAdmin(users)
	n.restart(t, options)
}

func (n *Node) restart(t testing.TB, options embedded.Options) {
	t.Helper()
	n.Kill()
	process, err := embedded.Start(context.Background(), options)
	if err != nil {
		t.Fatal(err)
	}
	n.process = process
}

// Freeze stops the node's process: it takes connections and answers nothing.
func (n *Node) Freeze(t testing.TB) { n.signal(t, syscall.SIGSTOP) }

// Thaw lets a frozen node go on.
func (n *Node) Thaw(t testing.TB) { n.signal(t, syscall.SIGCONT) }

func (n *Node) signal(t testing.TB, signal os.Signal) {
	if err := n.process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

// Close ends the node and deletes its data.
func (n *Node) Close() {
	if n.IsOutside() {
		return
	}
	n.Kill()
	os.RemoveAll(n.process.Options().Dir)
}
