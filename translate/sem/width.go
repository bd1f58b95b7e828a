package sem

import "github.com/clickrunner/clickrunner/internal/pg/sqlstate"

// maxTargets is PostgreSQL's limit.
const maxTargets = 1664

// CheckWidth refuses a select list with too many columns.
func CheckWidth(columns int) error {
	if columns > maxTargets {
		return sqlstate.Errorf(sqlstate.TooManyColumns, "target lists can have at most %d entries", maxTargets)
	}
	return nil
}
