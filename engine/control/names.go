package control

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// temporaryPrefix starts the name of the database that stands for one
// Caller's temporary runners. It is no database of ClickHouse's.
const temporaryPrefix = "_temporary_runners_"

// IsTemporary reports whether a name is that of anyone's temporary runner.
func IsTemporary(name runnerdef.Name) bool { return strings.HasPrefix(name.Database, temporaryPrefix) }

// Temporary returns the full name of a temporary runner, which need not exist.
func (c *Caller) Temporary(table string) runnerdef.Name {
	if c.temporaryDatabase == "" {
		c.temporaryDatabase = fmt.Sprint(temporaryPrefix, c.client.PID())
	}
	return runnerdef.Name{Database: c.temporaryDatabase, Table: table}
}

// HasTemporary reports whether the Caller has a temporary runner of that name.
func (c *Caller) HasTemporary(table string) bool {
	return c.temporaryDatabase != "" && c.Has(c.Temporary(table))
}

// DropTemporary drops the Caller's temporary runners.
func (c *Caller) DropTemporary(ctx context.Context) error {
	if c.temporaryDatabase == "" {
		return nil
	}
	return c.engine.DropDatabase(ctx, c.temporaryDatabase)
}

// Has reports whether a name is an attached runner's. Like Taken and HasRunners
// it checks no grant: it says where a request belongs, and is not for showing.
func (c *Caller) Has(name runnerdef.Name) bool { return c.engine.Has(name) }

// Taken is Has, and also true for a detached runner.
func (c *Caller) Taken(name runnerdef.Name) bool { return c.engine.Taken(name) }

// HasRunners reports whether any runner is in a database.
func (c *Caller) HasRunners(database string) bool { return len(c.runnersIn(database)) > 0 }

func (c *Caller) runnersIn(database string) []engine.Table {
	return slices.DeleteFunc(c.engine.Tables(), func(table engine.Table) bool {
		return table.Name.Database != database
	})
}

// Resolve returns the first of a name's meanings that is a runner, unless an
// earlier one is a ClickHouse table. Otherwise it returns the very first.
func (c *Caller) Resolve(ctx context.Context, meanings []runnerdef.Name) (_ runnerdef.Name, isRunner bool, _ error) {
	runner := slices.IndexFunc(meanings, c.Has)
	if runner < 0 {
		return meanings[0], false, nil
	}
	for _, earlier := range slices.Compact(slices.Clone(meanings[:runner])) {
		taken, err := c.homeHas(ctx, "TABLE "+earlier.SQL())
		if taken || err != nil && cherr.CodeOf(err) != cherr.AccessDenied {
			return meanings[0], false, err
		}
	}
	return meanings[runner], true, nil
}

// ResolveDatabase returns folded if it has runners and spelled does not exist.
func (c *Caller) ResolveDatabase(ctx context.Context, spelled, folded string) string {
	if !c.HasRunners(spelled) && c.HasRunners(folded) {
		if exists, err := c.homeHasDatabase(ctx, spelled); err == nil && !exists {
			return folded
		}
	}
	return spelled
}

// homeHas asks the home server whether "TABLE t" or "DATABASE d" exists.
func (c *Caller) homeHas(ctx context.Context, object string) (exists bool, err error) {
	err = c.account.Pool().Each(ctx, chconn.Lookup("EXISTS "+object), func(block *chblock.Block) error {
		exists = block.Columns[0].Uint(0) == 1
		return nil
	})
	return exists, err
}

func (c *Caller) homeHasDatabase(ctx context.Context, database string) (bool, error) {
	return c.homeHas(ctx, "DATABASE "+sqllex.QuoteName(database))
}

// homeHasTable fails if the table's database does not exist.
func (c *Caller) homeHasTable(ctx context.Context, name runnerdef.Name) (bool, error) {
	exists, err := c.homeHasDatabase(ctx, name.Database)
	if err != nil {
		return false, err
	}
	if !exists || IsTemporary(name) {
		return false, cherr.Errorf(cherr.UnknownDatabase, "Database %s does not exist", name.Database)
	}
	return c.homeHas(ctx, "TABLE "+name.SQL())
}

// onHome runs a statement of ours that does a part of the client's.
func (c *Caller) onHome(ctx context.Context, text string) error {
	_, err := c.account.Pool().Exec(ctx, c.client.Query(text))
	return err
}

// checkFreeOnHome fails unless a runner can be given the name.
func (c *Caller) checkFreeOnHome(ctx context.Context, name runnerdef.Name) error {
	taken, err := c.homeHasTable(ctx, name)
	if err == nil && (taken || c.service.Reserved(name)) {
		return c.alreadyExists(name)
	}
	return err
}

func (c *Caller) alreadyExists(name runnerdef.Name) error {
	if c.Taken(name) && !c.Has(name) {
		return cherr.Errorf(cherr.TableAlreadyExists, "Table %s already exists (detached)", name.SQL())
	}
	return cherr.Errorf(cherr.TableAlreadyExists, "Table %s already exists", name.SQL())
}

func unknownTable(name runnerdef.Name) error {
	return cherr.Errorf(cherr.UnknownTable, "Table %s does not exist", name.SQL())
}

func noSuchColumn(name runnerdef.Name, column string) error {
	return cherr.Errorf(cherr.NoSuchColumnInTable, "No such column %s in table %s", column, name.SQL())
}

// nameClaims keeps two Callers from giving one name to a runner and to a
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
