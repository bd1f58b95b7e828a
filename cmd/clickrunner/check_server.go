package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/config"
)

// inspection is the check of one login.
type inspection struct {
	login
	settings *config.Config
	// server has the login as its service account, whatever its role is.
	server   *home.Server
	can      *capability.Server
	findings []finding
}

// inspect returns a line about the login, and then one for each thing that will not work.
func inspect(ctx context.Context, settings *config.Config, l login) []finding {
	i := inspection{login: l, settings: settings, server: home.New(home.Options{Service: l.endpoint})}
	defer i.server.Close()
	var err error
	if i.can, err = i.server.Service().Capabilities(ctx); err != nil {
		return []finding{{failed, fmt.Sprintf("%s: %s: %v", l.name, l.endpoint, err)}}
	}
	i.findings = []finding{{passed, fmt.Sprintf("%s: %s, ClickHouse %s", l.name, l.endpoint, i.can.Version())}}
	i.checkVersion()
	switch l.role {
	case serviceRole:
		i.checkFeatures()
		i.checkHistory(ctx)
		i.checkSettling(ctx)
	case memberRole:
		i.checkSettling(ctx)
		i.checkWatching(ctx)
	case userRole:
		i.checkRunnerRights(ctx)
		i.checkWatching(ctx)
	case unrestrictedRole:
		i.checkWatching(ctx)
	}
	return i.findings
}

func (i *inspection) report(level level, format string, args ...any) {
	i.findings = append(i.findings, finding{level, "  " + fmt.Sprintf(format, args...)})
}

func (i *inspection) checkVersion() {
	oldest, as := capability.OldestHome(), "a home server"
	if i.role == memberRole {
		oldest, as = capability.OldestMember(), "a cluster's server"
	}
	if i.can.Version().Before(oldest) {
		i.report(failed, "%s needs ClickHouse %s or later", as, oldest.Release())
	}
}

func (i *inspection) checkFeatures() {
	for _, feature := range i.can.Lacking() {
		if feature.Without() != "" {
			i.report(noted, "it lacks %s, which came in %s: %s", feature, feature.Since(), feature.Without())
		}
	}
}

// need reports a grant that the account lacks, with what comes of that.
func (i *inspection) need(ctx context.Context, level level, grant home.Grant, without string) {
	granted, err := i.server.Service().Has(ctx, grant)
	if err != nil {
		i.report(failed, "cannot check the grant %s: %v", grant, err)
	} else if !granted {
		i.report(level, "it lacks the grant %s: %s", strings.ReplaceAll(string(grant.Spelled(i.can)), "`", ""), without)
	}
}

func (i *inspection) checkSettling(ctx context.Context) {
	i.need(ctx, noted, home.QueryLog, "a job that is in flight at a crash ends UNKNOWN")
	i.need(ctx, noted, home.Everywhere("SYSTEM FLUSH LOGS"), "settling such a job waits for the query log")
}

// checkWatching is for the accounts that jobs run as.
func (i *inspection) checkWatching(ctx context.Context) {
	i.need(ctx, noted, home.OnTable("SELECT", "system", "mutations"),
		"a job's mutation cannot be stopped or waited for")
	i.need(ctx, noted, home.OnTable("SELECT", "system", "parts"), "atomic jobs fail")
}

func (i *inspection) checkRunnerRights(ctx context.Context) {
	i.need(ctx, noted, home.QueryRunnerEngine, "the user cannot create runners")
	if len(i.settings.Clusters) > 0 {
		i.need(ctx, noted, home.Remote, "the user cannot create runners on clusters")
	}
}

// checkHistory looks at the nodes as a first start does. Only a running server knows where it has kept history.
func (i *inspection) checkHistory(ctx context.Context) {
	database := cmp.Or(i.settings.HistoryDatabase, engine.DefaultHistoryDatabase)
	locator := history.NewLocator(i.server.Service().Pool(), database, "", nil)
	copies, err := locator.Survey(ctx)
	if err != nil {
		i.report(failed, "cannot look for job history: %v", err)
		return
	}
	place, err := locator.Choose(copies)
	for _, found := range copies {
		if found.Node.ID == i.settings.HistoryNode {
			place, err = history.Place{Node: found.Node, Sharing: found.Sharing}, nil
		}
	}
	switch chosen := i.settings.HistoryNode; {
	case chosen != "" && chosen != place.Node.ID:
		i.report(failed, "history_node names %s, which does not answer", chosen)
	case err != nil:
		i.report(failed, "%v", err)
	}
	var kept history.Copy
	for _, found := range copies {
		if found.Node == place.Node {
			kept = found
		}
		if len(copies) > 1 || i.settings.HistoryNode != "" {
			i.report(noted, "the node %s answers there: %s", found.Node, describeCopy(found, place))
		}
	}
	i.checkHistoryRights(ctx, locator.Table().Database, locator.Table().Table, kept)
}

func describeCopy(found history.Copy, place history.Place) string {
	switch {
	case found.Sharing != "" && found.Sharing == place.Sharing:
		return "it shares job history"
	case found.Node == place.Node:
		return "job history keeps to it"
	}
	return "it does not share job history"
}

func (i *inspection) checkHistoryRights(ctx context.Context, database, table string, kept history.Copy) {
	on := func(privilege string) home.Grant { return home.OnTable(privilege, database, table) }
	i.need(ctx, failed, on("INSERT"), "job history cannot be written")
	i.need(ctx, failed, on("SELECT"), "job history cannot be read")
	if kept.Engine == "" {
		i.need(ctx, failed, on("CREATE TABLE"), "job history cannot be created")
		// Without CHECK GRANT, nothing tells whether the server asks for grants on engines at all.
		if i.can.Has(capability.CheckGrant) {
			i.need(ctx, noted, "TABLE ENGINE ON MergeTree", "job history cannot be created, unless it is replicated")
		}
		if !i.hasDatabase(ctx, database) {
			i.need(ctx, failed, home.OnDatabase("CREATE DATABASE", database), "job history cannot be created")
		}
	}
	i.need(ctx, noted, on("ALTER ADD COLUMN"), "job history gets no columns of later releases")
	if i.settings.HistoryDays != 0 {
		i.need(ctx, noted, on("ALTER TTL"), "history_days does not change an existing table")
	}
	if strings.HasPrefix(kept.Engine, "Replicated") {
		i.need(ctx, noted, home.OnTable("SELECT", "system", "replicas"), "job history keeps to one node")
	}
	if kept.Sharing.IsReplicated() {
		i.need(ctx, failed, on("SYSTEM SYNC REPLICA"), "job history cannot be read")
	}
}

func (i *inspection) hasDatabase(ctx context.Context, database string) bool {
	conn, err := i.server.Service().Pool().Get(ctx, database, chconn.Internal)
	if err == nil {
		conn.Release()
	}
	return err == nil
}
