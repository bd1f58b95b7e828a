package home

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/rights"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Spelled returns a grant as a server has it. That is empty for one that nobody needs there.
func (g Grant) Spelled(server *capability.Server) Grant {
	onTable, isWaiting := strings.CutPrefix(string(g), Waiting+" ")
	switch {
	case g == Remote && !server.Has(capability.SourceReadWrite):
		return "REMOTE ON *.*"
	case server.Has(capability.QueryRunnerGrant):
	case g == QueryRunnerEngine:
		return ""
	case isWaiting:
		return Grant("SYSTEM FLUSH DISTRIBUTED " + onTable) // the older right to wait for a table's queue
	}
	return g
}

// ask finds out whether the account has a grant, and returns the moment for which that holds.
func (a *Account) ask(ctx context.Context, grant Grant) (answer, error) {
	fresh := answer{at: time.Now()}
	server, err := a.Capabilities(ctx)
	if err != nil {
		return fresh, err
	}
	grant = grant.Spelled(server)
	switch {
	case grant == "":
		fresh.granted = true
	case server.Has(capability.CheckGrant):
		err = a.pool.Each(ctx, chconn.Lookup("CHECK GRANT "+string(grant)), func(block *chblock.Block) error {
			fresh.granted = block.Columns[0].Uint(0) == 1
			return nil
		})
	default:
		return a.workOut(ctx, server, grant)
	}
	return fresh, err
}

type knownRights struct {
	*rights.Rights
	at time.Time
}

// workOut stands in for CHECK GRANT.
func (a *Account) workOut(ctx context.Context, server *capability.Server, grant Grant) (_ answer, err error) {
	known := a.rights.Load()
	if known == nil || !recent(&known.at) {
		known = &knownRights{at: time.Now()}
		if known.Rights, err = a.readRights(ctx, server); err != nil {
			return answer{}, err
		}
		a.rights.Store(known)
	}
	granted, err := known.Has(string(grant))
	if err == nil && !granted {
		granted, err = a.isOpenToAll(ctx, grant)
	}
	return answer{granted: granted, at: known.at}, err
}

// readRights needs no grant: a user may see its own, and those of the roles that it has.
func (a *Account) readRights(ctx context.Context, server *capability.Server) (*rights.Rights, error) {
	conn, err := a.pool.Get(ctx, "", chconn.Internal)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	// These are the default roles with all that they include, and those that an LDAP server has given.
	roles, err := conn.Strings(ctx, chconn.Lookup("SELECT role_name FROM system.enabled_roles"))
	if err != nil {
		return nil, err
	}
	questions := []string{"SHOW GRANTS"}
	if len(roles) > 0 {
		// SHOW GRANTS takes a name for a user's first, so a role that shares its name with one has to be left out.
		users, err := conn.Strings(ctx, chconn.Lookup(
			"SELECT name FROM system.users WHERE name IN ("+sqllex.QuoteStrings(slices.Concat(roles...))+")"))
		if err != nil && cherr.CodeOf(err) != cherr.AccessDenied {
			return nil, err
		}
		for _, role := range slices.Concat(roles...) {
			if !slices.Contains(slices.Concat(users...), role) {
				questions = append(questions, "SHOW GRANTS FOR "+sqllex.QuoteName(role))
			}
		}
	}
	holders := make([][]string, len(questions))
	for i, question := range questions {
		rows, err := conn.Strings(ctx, chconn.Lookup(question))
		if err != nil && (i == 0 || cherr.CodeOf(err) != cherr.AccessDenied) {
			return nil, err
		}
		holders[i] = slices.Concat(rows...)
	}
	return rights.New(server, holders)
}

// isOpenToAll tries a read of a system table, which a server's configuration may allow without any grant.
func (a *Account) isOpenToAll(ctx context.Context, grant Grant) (bool, error) {
	table, isSelect := strings.CutPrefix(string(grant), "SELECT ON ")
	tokens, _ := sqllex.Tokens(table, sqllex.ClickHouse) // the grant has been read already
	if !isSelect || tokens.At(0).Value() != "system" || !tokens.At(2).IsName() {
		return false, nil
	}
	_, err := a.pool.Exec(ctx, chconn.Lookup("SELECT * FROM "+table+" LIMIT 0"))
	if code := cherr.CodeOf(err); code == cherr.AccessDenied || code == cherr.UnknownTable {
		return false, nil
	}
	return err == nil, err
}
