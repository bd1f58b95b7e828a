package proxy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
)

// temporaryPrefix starts the name of the database that stands for one
// session's temporary runners. It is no database of ClickHouse's.
const temporaryPrefix = "_temporary_runners_"

func isTemporary(name runnerdef.Name) bool { return strings.HasPrefix(name.Database, temporaryPrefix) }

func (s *session) temporaryName(table string) runnerdef.Name {
	if s.temporaryDatabase == "" {
		s.temporaryDatabase = fmt.Sprint(temporaryPrefix, s.client.PID())
	}
	return runnerdef.Name{Database: s.temporaryDatabase, Table: table}
}

func (s *session) dropTemporaryRunners(ctx context.Context) error {
	if s.temporaryDatabase == "" {
		return nil
	}
	return s.proxy.engine.DropDatabase(ctx, s.temporaryDatabase)
}

// qualify returns the table that a name stands for. Temporary tables come
// first, and one of ClickHouse's is left without a database.
func (s *session) qualify(database, table string) runnerdef.Name {
	if temporary := (runnerdef.Name{Database: s.temporaryDatabase, Table: table}); database == "" {
		if s.temporaryDatabase != "" && s.proxy.engine.Has(temporary) {
			return temporary
		}
		if slices.Contains(s.temporary.names, table) {
			return runnerdef.Name{Table: table}
		}
	}
	return runnerdef.Name{Database: cmp.Or(database, s.values.Database), Table: table}
}

func (s *session) spelledName(table translate.TableName) runnerdef.Name {
	return s.qualify(table.Database, table.Table)
}

// newName returns the name of a lasting table that a statement makes.
func (s *session) newName(table translate.TableName) runnerdef.Name {
	return runnerdef.Name{Database: cmp.Or(table.Database, s.values.Database), Table: table.Table}
}

// findRunner matches a name as spelled, then in lower case, along the search
// path. Without a runner, it returns the name as spelled.
func (s *session) findRunner(
	ctx context.Context, table translate.TableName,
) (name runnerdef.Name, found bool, err error) {
	spelled := s.spelledName(table)
	if s.proxy.engine.Has(spelled) {
		return spelled, true, nil
	}
	meanings := []runnerdef.Name{
		spelled, s.qualify(table.Database, table.FoldedTable), s.qualify(table.FoldedDatabase, table.FoldedTable),
	}
	if table.Database == "" {
		for _, database := range s.values.SearchPath() {
			meanings = append(meanings, runnerdef.Name{
				Database: database, Table: table.Table,
			}, runnerdef.Name{Database: database, Table: table.FoldedTable})
		}
	}
	runner := slices.IndexFunc(meanings, s.proxy.engine.Has)
	if runner < 0 || spelled.Database == "" {
		return spelled, false, nil
	}
	for _, earlier := range slices.Compact(slices.Clone(meanings[:runner])) {
		taken, err := s.homeHas(ctx, "TABLE "+earlier.SQL())
		if taken || err != nil && cherr.CodeOf(err) != cherr.AccessDenied {
			return spelled, false, err
		}
	}
	return meanings[runner], true, nil
}

// homeHas asks the home server whether "TABLE t" or "DATABASE d" exists.
func (s *session) homeHas(ctx context.Context, object string) (exists bool, err error) {
	err = s.account.Pool().Each(ctx, chconn.Query{Text: "EXISTS " + object}, func(block *chblock.Block) error {
		exists = block.Columns[0].Uint(0) == 1
		return nil
	})
	return exists, err
}

// onHome runs a statement of ours that does a part of the client's.
func (s *session) onHome(ctx context.Context, text string) error {
	_, err := s.account.Pool().Exec(ctx, s.userQuery(text))
	return err
}

// homeHasTable fails if the table's database does not exist.
func (s *session) homeHasTable(ctx context.Context, name runnerdef.Name) (bool, error) {
	exists, err := s.homeHas(ctx, "DATABASE "+sqllex.QuoteName(name.Database))
	if err != nil {
		return false, err
	}
	if !exists || isTemporary(name) {
		return false, cherr.Errorf(cherr.UnknownDatabase, "Database %s does not exist", name.Database)
	}
	return s.homeHas(ctx, "TABLE "+name.SQL())
}

// checkFreeOnHome fails unless a runner can be given the name.
func (s *session) checkFreeOnHome(ctx context.Context, name runnerdef.Name) error {
	taken, err := s.homeHasTable(ctx, name)
	if err == nil && (taken || isSystemTable(name)) {
		return s.alreadyExists(name)
	}
	return err
}

func (s *session) alreadyExists(name runnerdef.Name) error {
	if tables := s.proxy.engine; tables.Taken(name) && !tables.Has(name) {
		return cherr.Errorf(cherr.TableAlreadyExists, "Table %s already exists (detached)", name.SQL())
	}
	return cherr.Errorf(cherr.TableAlreadyExists, "Table %s already exists", name.SQL())
}

// nameClaims keeps two sessions from giving one name to a runner and to a
// ClickHouse table at the same moment. A name without a table claims its
// whole database.
type nameClaims struct {
	mu     sync.Mutex
	claims []*nameClaim
}

type nameClaim struct {
	names    []runnerdef.Name
	released chan struct{}
}

func (c *nameClaim) overlaps(other *nameClaim) bool {
	return slices.ContainsFunc(c.names, func(a runnerdef.Name) bool {
		return slices.ContainsFunc(other.names, func(b runnerdef.Name) bool {
			return a.Database == b.Database && (a.Table == b.Table || a.Table == "" || b.Table == "")
		})
	})
}

// while runs work once nobody else has a claim on the names.
func (n *nameClaims) while(ctx context.Context, names []runnerdef.Name, work func() error) error {
	claim := &nameClaim{names: names, released: make(chan struct{})}
	for rival := n.take(claim); rival != nil; rival = n.take(claim) {
		select {
		case <-rival.released:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	defer n.release(claim)
	return work()
}

// take returns the claim that is in the way, if there is one.
func (n *nameClaims) take(claim *nameClaim) *nameClaim {
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.IndexFunc(n.claims, claim.overlaps); i >= 0 {
		return n.claims[i]
	}
	n.claims = append(n.claims, claim)
	return nil
}

func (n *nameClaims) release(claim *nameClaim) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.claims = slices.DeleteFunc(n.claims, func(c *nameClaim) bool { return c == claim })
	close(claim.released)
}
