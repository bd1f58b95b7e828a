package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/config"
)

// reload takes the whole of a valid configuration's clusters, users and dialects, and
// nothing of an invalid one.
func (s *service) reload(sources config.Sources) {
	next, err := config.Load(sources)
	if err != nil {
		s.log.Error().Err(err).Msg("configuration not reloaded")
		return
	}
	if s.node == nil && next.ClickHouse != nil {
		s.home.SetUsers(next.Users)
	}
	s.reloaded = next
	current := s.generation.Load()
	current.proxy.SetDialects(dialectsOf(next))
	current.engine.SetClusters(s.newClusters(next))
	if keys := needRestart(s.settings, next); len(keys) > 0 {
		s.log.Warn().Strs("keys", keys).Msg("these changes take effect only at a restart")
	}
	s.log.Info().Int("clusters", len(next.Clusters)).Int("users", len(next.Users)).Msg("configuration reloaded")
	zerolog.SetGlobalLevel(next.LogLevel)
}

func needRestart(was, now *config.Config) []string {
	changed := map[string]bool{
		"listen":                  was.Listen != now.Listen,
		"http_listen":             was.HTTPListen != now.HTTPListen,
		"http_hosts":              !slices.Equal(was.HTTPHosts, now.HTTPHosts),
		"data_dir":                was.DataDir != now.DataDir,
		"clickhouse":              !sameLogin(was.ClickHouse, now.ClickHouse),
		"unrestricted_clickhouse": !sameLogin(was.Unrestricted, now.Unrestricted),
		"state":                   was.State != now.State,
		"state_lease":             was.StateLease != now.StateLease,
		"advertise_host":          was.AdvertiseHost != now.AdvertiseHost,
		"tls":                     was.CertFile != now.CertFile || was.KeyFile != now.KeyFile,
		"allow_plaintext":         was.AllowPlaintext != now.AllowPlaintext,
		"history_database":        was.HistoryDatabase != now.HistoryDatabase,
		"history_node":            was.HistoryNode != now.HistoryNode,
		"shutdown_timeout":        was.ShutdownTimeout != now.ShutdownTimeout,
		"history_days":            was.HistoryDays != now.HistoryDays,
		"log.format":              was.LogFormat != now.LogFormat,
		"limits":                  was.Limits != now.Limits,
		// The embedded engine reads its user once.
		"users": was.ClickHouse == nil && !maps.Equal(was.Users, now.Users),
	}
	maps.DeleteFunc(changed, func(_ string, differs bool) bool { return !differs })
	return slices.Sorted(maps.Keys(changed))
}

func sameLogin(a, b *chconn.Endpoint) bool {
	if a == nil || b == nil {
		return a == b
	}
	return fmt.Sprint(a, a.Fallbacks, a.Settings) == fmt.Sprint(b, b.Fallbacks, b.Settings) && a.Password == b.Password
}
