package testnode

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
)

// OutsideVariable has the DSN of a ClickHouse that somebody else runs, for tests to use as their shared home server.
const OutsideVariable = "CLICKRUNNER_TEST_CLICKHOUSE"

// httpPortOption is the one option of that DSN that is not clickrunner's own.
const httpPortOption = "http_port"

// Password is Admin's on every node. It is that of the outside server if there is one, so that tests need not tell.
var Password = adminPassword()

func adminPassword() string {
	if dsn, err := url.Parse(os.Getenv(OutsideVariable)); err == nil && dsn.User != nil {
		password, _ := dsn.User.Password()
		return password
	}
	return "node-secret"
}

// Outside returns the server that OutsideVariable names, or nil if that is not set.
// It can be queried, but not stopped, frozen or restarted.
func Outside() (*Node, error) {
	text := os.Getenv(OutsideVariable)
	if text == "" {
		return nil, nil
	}
	dsn, err := url.Parse(text)
	if err != nil || dsn.Scheme != "clickhouse" || dsn.User.Username() != Admin || dsn.Port() == "" {
		return nil, errors.New(OutsideVariable + " must look like clickhouse://admin:password@host:9000?http_port=8123")
	}
	options, port := dsn.Query(), "8123"
	node := &Node{Addr: dsn.Host, isSecure: options.Get("secure") == "true"}
	if node.isSecure {
		port = "8443"
	}
	node.HTTPAddr = net.JoinHostPort(dsn.Hostname(), cmp.Or(options.Get(httpPortOption), port))
	options.Del(httpPortOption)
	if len(options) > 0 {
		node.dsnOptions = "?" + options.Encode()
	}
	if _, err := node.QueryAs(Admin, Password, "SELECT 1"); err != nil {
		return nil, fmt.Errorf("%s: the HTTP port %s: %w", OutsideVariable, node.HTTPAddr, err)
	}
	return node, nil
}

// IsOutside reports whether the node is not the tests' own.
func (n *Node) IsOutside() bool { return n.process == nil }
