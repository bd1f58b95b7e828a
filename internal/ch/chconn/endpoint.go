// Package chconn speaks ClickHouse's native protocol. It sends a query's text
// as it is and never sends it twice. Select runs our own typed reads on clickhouse-go.
package chconn

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const (
	plainPort          = "9000"
	securePort         = "9440"
	defaultUser        = "default"
	defaultDialTimeout = 5 * time.Second
	// wakeTimeout is how long a service that was asleep, as on ClickHouse Cloud, may take to answer a login.
	wakeTimeout  = 2 * time.Minute
	caFileOption = "ca_file"
)

// Endpoint is a server and the account to use on it.
type Endpoint struct {
	Address string
	// Fallbacks are tried in order when Address cannot be reached.
	Fallbacks []string
	User      string
	Password  string
	// Database serves the queries that name none.
	Database string
	// TLS is nil for a plain connection.
	TLS      *tls.Config
	Compress bool
	// DialTimeout bounds connecting and logging in. Zero is five seconds, or longer for a server that MaySleep.
	DialTimeout time.Duration
	// Lifetime is the age at which a pool retires a connection. Zero is never.
	Lifetime time.Duration
	// LoginTrust is how long after its last login a pool hands out its connections without another. Zero is for ever.
	LoginTrust time.Duration
	// IsOneNode says that only one server can ever answer at the address, so that nobody needs to ask which does.
	IsOneNode bool
	// Settings go with every query, ahead of the query's own.
	Settings []Setting
}

// ParseDSN reads a clickhouse-go DSN. Beyond the driver's options it takes
// ca_file, the certificates to trust in place of the system's.
func ParseDSN(dsn string) (Endpoint, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil || !strings.Contains(dsn, "://") {
		// The driver's message can quote a piece of the password.
		return Endpoint{}, errors.New("not a valid DSN: expected " +
			"clickhouse://user:password@host:port/database?option=value, with special characters percent-encoded")
	}
	if options.Protocol != clickhouse.Native {
		return Endpoint{}, errors.New("an HTTP DSN cannot be used: give the native port, as in clickhouse://host:9000")
	}
	endpoint := Endpoint{
		User:        cmp.Or(options.Auth.Username, defaultUser),
		Password:    options.Auth.Password,
		Database:    options.Auth.Database,
		TLS:         options.TLS,
		Compress:    options.Compression != nil && options.Compression.Method != clickhouse.CompressionNone,
		DialTimeout: options.DialTimeout,
	}
	for i, address := range options.Addr {
		options.Addr[i] = endpoint.withPort(address)
	}
	endpoint.Address, endpoint.Fallbacks = options.Addr[0], options.Addr[1:]
	for _, name := range slices.Sorted(maps.Keys(options.Settings)) {
		value := fmt.Sprint(options.Settings[name])
		if name != caFileOption {
			endpoint.Settings = append(endpoint.Settings, Setting{Name: name, Value: value})
		} else if err := endpoint.trust(value); err != nil {
			return Endpoint{}, fmt.Errorf("%s: %w", caFileOption, err)
		}
	}
	return endpoint, nil
}

func (e *Endpoint) withPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	port := plainPort
	if e.TLS != nil {
		port = securePort
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), port)
}

func (e *Endpoint) trust(path string) error {
	if e.TLS == nil {
		return errors.New("needs secure=true")
	}
	certificates, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	e.TLS.RootCAs = x509.NewCertPool()
	if !e.TLS.RootCAs.AppendCertsFromPEM(certificates) {
		return fmt.Errorf("no PEM certificate in %s", path)
	}
	return nil
}

// MaySleep reports whether the server is waited for once its TLS handshake is done. A server that is stuck does
// not get that far, so it is a front that has answered, and the service behind it may be waking up.
func (e *Endpoint) MaySleep() bool {
	return e.TLS != nil && e.DialTimeout == 0 && len(e.Fallbacks) == 0
}

// Patience is the longest that a login can take.
func (e *Endpoint) Patience() time.Duration {
	if e.MaySleep() {
		return wakeTimeout
	}
	return e.dialTimeout()
}

func (e *Endpoint) dialTimeout() time.Duration { return cmp.Or(e.DialTimeout, defaultDialTimeout) }

// WithoutSleep returns the endpoint of a server that another can stand in for, and so is not waited for.
func (e Endpoint) WithoutSleep() Endpoint {
	e.DialTimeout = e.dialTimeout()
	return e
}

// secure puts TLS over a socket to address, if the endpoint asks for it.
func (e *Endpoint) secure(socket net.Conn, address string) net.Conn {
	if e.TLS == nil {
		return socket
	}
	config := e.TLS.Clone()
	host, _, _ := net.SplitHostPort(address)
	config.ServerName = cmp.Or(config.ServerName, host)
	return tls.Client(socket, config)
}

// String returns the endpoint as a DSN without its password.
func (e Endpoint) String() string {
	dsn := url.URL{Scheme: "clickhouse", User: url.User(e.User), Host: e.Address, Path: e.Database}
	if e.TLS != nil {
		dsn.RawQuery = "secure=true"
	}
	return dsn.String()
}
