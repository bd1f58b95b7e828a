package proxy

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/translate"
)

func (s *session) set(ctx context.Context, set *translate.Set) error {
	if set.Local && !s.tx.open {
		s.Notify(sqlstate.Warningf(sqlstate.NoActiveTransaction,
			"SET LOCAL and SET TRANSACTION can only be used in transaction blocks"))
	}
	return s.assign(ctx, set.Assignments, set.Local)
}

// setConfig is the function set_config. It returns the new value.
func (s *session) setConfig(ctx context.Context, name, value string, local bool) (string, error) {
	if err := s.assign(ctx, []translate.Assignment{
		{Name: name, Values: []string{value}, Raw: true},
	}, local); err != nil {
		return "", err
	}
	return s.currentSetting(ctx, name)
}

// assign makes all the assignments or none. Local ones end with the transaction.
func (s *session) assign(ctx context.Context, assignments []translate.Assignment, local bool) (err error) {
	values, lasting := s.values, s.lasting
	forClickHouse := false
	for _, assignment := range assignments {
		same := values == lasting
		if values, err = s.assigned(ctx, values, assignment); err != nil {
			return err
		}
		forClickHouse = forClickHouse || !parameters.IsPostgres(assignment.Name)
		switch {
		case local || strings.HasPrefix(strings.ToLower(assignment.Name), "transaction_"):
		case same:
			lasting = values
		default:
			if lasting, err = s.assigned(ctx, lasting, assignment); err != nil {
				return err
			}
		}
	}
	if forClickHouse {
		if err := s.checkSettings(ctx, values); err != nil {
			return err
		}
	}
	if err := s.state.Reach(ctx, s.stateSize(values)); err != nil {
		return err
	}
	return s.adopt(values, lasting)
}

// stateSize is the memory of the session's parameters, and of those that its savepoints keep.
func (s *session) stateSize(values *parameters.Values) int64 {
	size := values.Size()
	if last := len(s.tx.points) - 1; last >= 0 {
		size += s.tx.points[last].size
	}
	return size
}

// adopt puts values in force, unless that would lift READ ONLY part-way.
func (s *session) adopt(values, lasting *parameters.Values) error {
	if s.tx.queried && s.values.ReadOnly && !values.ReadOnly {
		return sqlstate.Errorf(sqlstate.ActiveTransaction, "transaction read-write mode must be set before any query")
	}
	s.values, s.lasting = values, lasting
	return nil
}

// assigned returns values with one assignment made.
func (s *session) assigned(
	ctx context.Context, values *parameters.Values, assignment translate.Assignment,
) (*parameters.Values, error) {
	name, value, reset := assignment.Name, strings.Join(assignment.Values, ", "), assignment.Values == nil
	name, value = strings.Clone(name), strings.Clone(value) // or they would keep their whole message
	if !parameters.IsPostgres(name) {
		if reset {
			var wasSet bool
			if value, wasSet = s.initial.Setting(name); !wasSet {
				_, err := s.currentSetting(ctx, name)
				return values.WithoutSetting(name), err
			}
		}
		return values.WithSetting(name, value)
	}
	isPath := strings.EqualFold(name, "search_path")
	if reset {
		value, _ = s.initial.Get(name)
	} else if isPath && !assignment.Raw {
		value = parameters.PathOf(assignment.Values...)
	}
	values, err := values.With(name, value)
	if err != nil || !isPath {
		return values, err
	}
	return s.followPath(ctx, values)
}

// followPath moves to the first database of search_path that exists. Tools
// set a path of "public" unasked, so with none it is that of the login.
func (s *session) followPath(ctx context.Context, values *parameters.Values) (*parameters.Values, error) {
	for _, name := range values.SearchPath() {
		if name == "$user" {
			name = s.account.Name
		}
		if name == "" || name == "information_schema" {
			continue
		}
		err := s.checkDatabase(ctx, name)
		if err == nil {
			return values.WithDatabase(name), nil
		}
		if sqlstate.Of(err).Code != sqlstate.InvalidCatalogName {
			return nil, err
		}
	}
	return values.WithDatabase(s.database), nil
}

// checkSettings has ClickHouse judge the settings now, and not at the next query.
func (s *session) checkSettings(ctx context.Context, values *parameters.Values) error {
	_, err := s.account.Pool().Exec(ctx, s.home.OwnQuery(values, "SELECT 1"))
	return err
}

func (s *session) use(ctx context.Context, database string) error {
	if err := s.checkDatabase(ctx, database); err != nil {
		return err
	}
	return s.assign(ctx, []translate.Assignment{{Name: "search_path", Values: []string{database}}}, false)
}

func (s *session) resetAll(context.Context) error {
	values, err := s.initial, error(nil)
	if s.tx.open {
		values, err = values.WithModesOf(s.values)
	}
	if err != nil {
		return err
	}
	return s.adopt(values, s.initial)
}

func (s *session) discard(ctx context.Context, what string) error {
	if what == "ALL" {
		if s.tx.open {
			return sqlstate.Errorf(sqlstate.ActiveTransaction, "DISCARD ALL cannot run inside a transaction block")
		}
		s.client.CloseCursors()
		s.client.DeallocateAll()
		if err := s.resetAll(ctx); err != nil {
			return err
		}
	}
	if what == "ALL" || what == "TEMP" {
		s.home.DropTemporary()
		return s.control.DropTemporary(ctx)
	}
	return nil
}
