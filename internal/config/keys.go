package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/pg/pgurl"
)

// key stores a value. A dot in its name is a level of the file.
type key func(value) error

// keys are all that take one value, and so can also be variables.
func (c *Config) keys() map[string]key {
	return map[string]key{
		"listen":                  parsed(&c.Listen, parseAddress),
		"http_listen":             parsed(&c.HTTPListen, parseAddress),
		"http_hosts":              parsed(&c.HTTPHosts, parseHosts),
		"data_dir":                path(&c.DataDir),
		"clickhouse":              optionalEndpoint(&c.ClickHouse),
		"unrestricted_clickhouse": optionalEndpoint(&c.Unrestricted),
		"state":                   parsed(&c.State, parseStateURL),
		"state_lease":             parsed(&c.StateLease, parseLease),
		"advertise_host":          parsed(&c.AdvertiseHost, parseHost),
		"tls.cert_file":           path(&c.CertFile),
		"tls.key_file":            path(&c.KeyFile),
		"allow_plaintext":         parsed(&c.AllowPlaintext, parseBool),
		"load_balancing":          parsed(&c.LoadBalancing, parseBalancing),
		"dialect":                 parsed(&c.Dialect, parseDialect),
		"history_database":        parsed(&c.HistoryDatabase, func(name string) (string, error) { return name, nil }),
		"history_node":            parsed(&c.HistoryNode, chconn.ParseNodeID),
		"history_days":            parsed(&c.HistoryDays, parseDays),
		"log.level":               parsed(&c.LogLevel, parseLevel),
		"log.format":              parsed(&c.LogFormat, parseFormat),
		"limits.connections":      parsed(&c.Limits.Connections, parseCount),
		"limits.statements":       parsed(&c.Limits.Statements, parseCount),
		"limits.portals":          parsed(&c.Limits.Portals, parseCount),
		"limits.message_size":     parsed(&c.Limits.MessageSize, parseSize),
		"limits.spool_size":       parsed(&c.Limits.SpoolSize, parseSize),
		"limits.memory":           parsed(&c.Limits.Memory, parseMemory),
		"limits.queue_memory":     parsed(&c.Limits.QueueMemory, parseSize),
		"shutdown_timeout":        parsed(&c.ShutdownTimeout, parseDurationOrZero),
		"limits.frozen_time":      parsed(&c.Limits.FrozenTime, parseDuration),
		"limits.login_time":       parsed(&c.Limits.LoginTime, parseDuration),
	}
}

func parsed[T any](target *T, parse func(string) (T, error)) key {
	return func(v value) (err error) {
		*target, err = parse(strings.TrimSpace(v.text))
		return err
	}
}

func path(target *string) key {
	return func(v value) (err error) {
		*target, err = v.path()
		return err
	}
}

func optionalEndpoint(target **chconn.Endpoint) key {
	return func(v value) error {
		endpoint, err := chconn.ParseDSN(strings.TrimSpace(v.text))
		*target = &endpoint
		return err
	}
}

func parseHosts(text string) (hosts []string, _ error) {
	for host := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		if !hostName.MatchString(host) {
			return nil, errors.New("want host names without a port, separated by commas, as in ops.example.com")
		}
		hosts = append(hosts, strings.TrimSuffix(host, "."))
	}
	return hosts, nil
}

func parseAddress(text string) (string, error) {
	_, port, _ := net.SplitHostPort(text)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("%q is not a host and port such as %s", text, DefaultListen)
	}
	return text, nil
}

func parseStateURL(text string) (string, error) {
	_, err := pgurl.Parse(text)
	return text, err
}

func parseLease(text string) (time.Duration, error) {
	lease, err := parseDuration(text)
	if err == nil && (lease < time.Second || lease > time.Hour) {
		return 0, fmt.Errorf("%q is not between 1s and 1h", text)
	}
	return lease, err
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

func parseHost(text string) (string, error) {
	if net.ParseIP(text) == nil && !hostName.MatchString(text) {
		return "", fmt.Errorf("%q is not a host name or an IP address, without a port", text)
	}
	return text, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func parseBalancing(text string) (cluster.Balancing, error) {
	return cluster.ParseBalancing(strings.ToLower(text))
}

func parseDialect(text string) (string, error) {
	name := strings.ToLower(text)
	if !slices.Contains([]string{"auto", "postgresql", "clickhouse"}, name) {
		return "", fmt.Errorf("%q is not auto, postgresql or clickhouse", text)
	}
	return name, nil
}

func parseLevel(text string) (zerolog.Level, error) {
	level, err := zerolog.ParseLevel(strings.TrimSuffix(strings.ToLower(text), "ing"))
	if err != nil || level < zerolog.DebugLevel || level > zerolog.ErrorLevel {
		return 0, fmt.Errorf("%q is not debug, info, warn or error", text)
	}
	return level, nil
}

func parseFormat(text string) (LogFormat, error) {
	format := LogFormat(strings.ToLower(text))
	if !slices.Contains([]LogFormat{LogAuto, LogText, LogJSON}, format) {
		return "", fmt.Errorf("%q is not auto, text or json", text)
	}
	return format, nil
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if err != nil || count < 1 {
		return 0, fmt.Errorf("%q is not a whole number from 1 up, such as 5000", text)
	}
	return count, nil
}

func parseDays(text string) (int, error) {
	// With many more days, a row's expiry would overflow DateTime and wrap into the past.
	const maxDays = 10_000
	days, err := parseCount(text)
	if days > maxDays {
		return 0, fmt.Errorf("%d is more than %d", days, maxDays)
	}
	return days, err
}

func parseSize(text string) (int, error) {
	size, err := humanize.ParseBytes(text)
	// The parser drops commas, which would make 1,5 GB ten times too large.
	if err != nil || size < 1 || size > math.MaxInt || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a size such as 256MiB or 1.5GB", text)
	}
	return int(size), nil
}

// leastMemory is what the program needs to start, and to answer a small query.
const leastMemory = 64 << 20

func parseMemory(text string) (int, error) {
	size, err := parseSize(text)
	if err == nil && size < leastMemory {
		return 0, fmt.Errorf("%q is less than %s", text, humanize.IBytes(leastMemory))
	}
	return size, err
}

func parseDurationOrZero(text string) (time.Duration, error) {
	if duration, err := time.ParseDuration(text); err == nil && duration == 0 {
		return 0, nil
	}
	return parseDuration(text)
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || duration <= 0 {
		return 0, fmt.Errorf("%q is not a time such as 30s or 2m", text)
	}
	return duration, nil
}
