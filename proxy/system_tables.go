package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/chconn"
)

// withSystemTables points a query's references to our system tables at their data.
func (s *session) withSystemTables(context.Context, *chconn.Query) error { return nil }
