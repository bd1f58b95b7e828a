package compare

import (
	"context"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

// Side runs a query on one server, and passes on the header, even of an empty result, and
// then every block. A Side may be called again from within each.
type Side func(ctx context.Context, query chconn.Query, each func(*chblock.Block) error) (Cost, error)

// Cost is what a run took, without connecting.
type Cost struct {
	Duration time.Duration
	chconn.Progress
}

// Ask does a Side's work on a connection.
func Ask(ctx context.Context, conn *chconn.Conn, query chconn.Query, each func(*chblock.Block) error) (Cost, error) {
	sent := time.Now()
	progress, err := conn.Read(ctx, query, each)
	return Cost{time.Since(sent), progress}, err
}

// OnPool returns the Side that runs queries in a database, as jobs do.
func OnPool(pool *chconn.Pool, database string) Side {
	return func(ctx context.Context, query chconn.Query, each func(*chblock.Block) error) (Cost, error) {
		conn, err := pool.Get(ctx, database, chconn.Job)
		if err != nil {
			return Cost{}, err
		}
		defer conn.Release()
		return Ask(ctx, conn, query, each)
	}
}

// Server is a side, and the settings that a query has there.
type Server struct {
	Side     Side
	Settings []chconn.Setting
}

// Table returns the answer of a query with one row, whose columns are arrays of strings, as
// rows. One row is all that some accounts' limits allow.
func (s Server) Table(ctx context.Context, text string) (rows [][]string, err error) {
	_, err = s.Side(ctx, chconn.Query{Text: text, Settings: s.Settings},
		chblock.EachRow(func(columns []*chblock.Column, row int) {
			rows = make([][]string, len(columns[0].Strings(row)))
			for _, column := range columns {
				for i, value := range column.Strings(row) {
					rows[i] = append(rows[i], value)
				}
			}
		}))
	return rows, err
}

// Value is a setting as a query would find it.
type Value struct {
	Text string
	// Locked says that the account may not change it.
	Locked bool
}

// Values returns every setting that the server has, by name.
func (s Server) Values(ctx context.Context) (map[string]Value, error) {
	rows, err := s.Table(ctx,
		"SELECT groupArray(name), groupArray(value), groupArray(toString(readonly)) FROM system.settings")
	values := make(map[string]Value, len(rows))
	for _, row := range rows {
		values[row[0]] = Value{row[1], row[2] != "0"}
	}
	return values, err
}
