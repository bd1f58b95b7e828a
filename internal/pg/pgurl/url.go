// Package pgurl reads the URL of a PostgreSQL server, and never shows its password.
package pgurl

import (
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

var errBadURL = errors.New("it is not a URL such as postgres://user:${PASSWORD}@host:5432/database, or one of " +
	"its parameters is wrong; special characters in a password or a parameter must be percent-encoded")

// Parse does not pass on the driver's error, which may quote the password.
func Parse(text string) (*pgx.ConnConfig, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	// Part of a password with a raw slash in it would be taken for the host or the database, and shown as that.
	end := strings.IndexAny(rest, "/?#")
	isAmbiguous := strings.Count(rest, "@") > 1 || end >= 0 && strings.Contains(rest[end:], "@")
	if scheme != "postgres" && scheme != "postgresql" || isAmbiguous {
		return nil, errBadURL
	}
	config, err := pgx.ParseConfig(text)
	if err != nil {
		return nil, errBadURL
	}
	return config, nil
}

// Describe returns a URL's user, first host and database, or nothing if Parse refuses it.
func Describe(text string) string {
	config, err := Parse(text)
	if err != nil {
		return ""
	}
	shown := url.URL{
		Scheme: "postgres", User: url.User(config.User), Path: "/" + config.Database,
		Host: net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))),
	}
	return shown.String()
}
