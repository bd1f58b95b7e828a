package catalog

import (
	"context"
	"net/netip"
	"strconv"
	"time"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func userName(s *snapshot) eval.Value { return eval.Text(s.User) }

func (s *snapshot) backends() []Backend { return s.session.Backends() }

// client is a cell made from the client's address, if it has one.
func client(cell func(netip.AddrPort) eval.Value) func(Backend) eval.Value {
	return func(b Backend) eval.Value {
		if address, err := netip.ParseAddrPort(b.Address); err == nil {
			return cell(address)
		}
		return eval.Value{}
	}
}

func clientHost(address netip.AddrPort) eval.Value {
	return eval.Text(address.Addr().WithZone("").String())
}
func clientPort(address netip.AddrPort) eval.Value { return eval.Int(int(address.Port())) }

func (s *snapshot) zones() []string { return eval.Must(s.session.Schema().Zones(s.Context())) }

// inZone is a cell made from the time in the named zone.
func inZone(cell func(time.Time) eval.Value) func(string) eval.Value {
	return func(name string) eval.Value {
		if zone := pgtypes.ZoneNamed(name); zone != nil {
			return cell(time.Now().In(zone))
		}
		return eval.Value{}
	}
}

func settingType(s Setting) eval.Value {
	if _, err := strconv.Atoi(s.Reset); err == nil {
		return eval.Text("integer")
	} else if s.Reset == "on" || s.Reset == "off" {
		return eval.Text("bool")
	}
	return eval.Text("string")
}

func sessionTables() map[string]contents {
	same := fixed[*snapshot]
	return map[string]contents{
		"pg_roles": listed[*snapshot]{size: 1, rows: once, cells: cells[*snapshot]{
			"rolname": userName, "oid": same(eval.Int(userID)), "rolinherit rolcanlogin": same(yes),
			"rolsuper rolcreaterole rolcreatedb rolreplication rolbypassrls": same(no),
			"rolconnlimit": same(eval.Int(-1)), "rolpassword": same(eval.Text("********")),
		}},
		"pg_user": listed[*snapshot]{size: 1, rows: once, cells: cells[*snapshot]{
			"usename": userName, "usesysid": same(eval.Int(userID)), "passwd": same(eval.Text("********")),
			"usecreatedb usesuper userepl usebypassrls": same(no),
		}},
		"pg_settings": listed[Setting]{size: fewRows, rows: func(s *snapshot) []Setting {
			return s.session.Settings()
		}, cells: cells[Setting]{
			"name":               func(s Setting) eval.Value { return eval.Text(s.Name) },
			"setting":            func(s Setting) eval.Value { return eval.Text(s.Value) },
			"short_desc":         func(s Setting) eval.Value { return eval.Text(s.Description) },
			"boot_val reset_val": func(s Setting) eval.Value { return eval.Text(s.Reset) },
			"context": pick(func(s Setting) bool { return s.Fixed },
				eval.Text("internal"), eval.Text("user")),
			"category": pick(func(s Setting) bool { return s.Fixed },
				eval.Text("Preset Options"), eval.Text("Client Connection Defaults")),
			"source": pick(func(s Setting) bool {
				return s.Value == s.Reset
			}, eval.Text("default"), eval.Text("session")),
			"vartype": settingType, "pending_restart": fixed[Setting](no),
		}},
		"pg_stat_activity": listed[Backend]{size: fewRows, rows: (*snapshot).backends, cells: cells[Backend]{
			"datid":            func(b Backend) eval.Value { return eval.Int(objectID('n', b.Database)) },
			"datname":          func(b Backend) eval.Value { return eval.Text(b.Database) },
			"pid":              func(b Backend) eval.Value { return eval.Int(b.PID) },
			"usename":          func(b Backend) eval.Value { return eval.Text(b.User) },
			"application_name": func(b Backend) eval.Value { return eval.Text(b.Application) },
			"backend_start":    func(b Backend) eval.Value { return eval.Time(b.Start) },
			"xact_start":       func(b Backend) eval.Value { return eval.Time(b.TransactionStart) },
			"query_start":      func(b Backend) eval.Value { return eval.Time(b.QueryStart) },
			"state_change":     func(b Backend) eval.Value { return eval.Time(b.StateChange) },
			"state":            func(b Backend) eval.Value { return eval.Text(b.State) },
			"query":            func(b Backend) eval.Value { return eval.Text(b.Query) },
			"client_addr":      client(clientHost), "client_port": client(clientPort),
			"usesysid": fixed[Backend](eval.Int(userID)), "backend_type": fixed[Backend](eval.Text("client backend")),
		}},
		"pg_timezone_names": listed[string]{size: manyRows, rows: (*snapshot).zones, cells: cells[string]{
			"name":   eval.Text,
			"abbrev": inZone(func(now time.Time) eval.Value { return eval.Text(now.Format("MST")) }),
			"is_dst": inZone(func(now time.Time) eval.Value { return eval.Bool(now.IsDST()) }),
			"utc_offset": inZone(func(now time.Time) eval.Value {
				_, seconds := now.Zone()
				return eval.Interval(time.Duration(seconds) * time.Second)
			}),
		}},
	}
}

// own returns a cell of the session's own row of pg_stat_activity.
func own(cell func(Backend) eval.Value) implementation {
	return func(s *snapshot, _ []eval.Value) eval.Value {
		return cell(where(s.backends(), func(b Backend) bool { return b.PID == s.PID })[0])
	}
}

// signal reaches only the user's own sessions, and is false for any other.
func signal(send func(Backend)) implementation {
	return func(s *snapshot, args []eval.Value) eval.Value {
		for _, backend := range s.session.Backends() {
			if int64(backend.PID) == args[0].Int() {
				send(backend)
				return yes
			}
		}
		return no
	}
}

func currentSetting(s *snapshot, args []eval.Value) eval.Value {
	value, err := s.session.Setting(s.Context(), args[0].Text())
	if err != nil && len(args) > 1 && args[1].Bool() && sqlstate.Of(err).Code == sqlstate.UndefinedObject {
		return eval.Value{}
	}
	return eval.Text(eval.Must(value, err))
}

// maxSleep keeps a pause within what a time.Duration holds.
const maxSleep = 1e9

func sleep(s *snapshot, args []eval.Value) eval.Value {
	select {
	case <-time.After(time.Duration(min(args[0].Float(), maxSleep) * float64(time.Second))):
	case <-s.Context().Done():
		eval.Raise(context.Cause(s.Context()))
	}
	return eval.Text("")
}

func sessionFunctions() []function {
	of := func(cell func(*snapshot) eval.Value) implementation {
		return func(s *snapshot, _ []eval.Value) eval.Value { return cell(s) }
	}
	now := of(func(s *snapshot) eval.Value { return eval.Time(s.TransactionStart) })
	terminate := signal(func(b Backend) { b.Terminate() })
	return []function{
		define("version", always(eval.Text(Version))).shared(),
		define("current_user", of(userName)).shared(),
		define("session_user", of(userName)).shared(),
		define("current_database", of(func(s *snapshot) eval.Value { return eval.Text(s.Database) })).shared(),
		define("current_schema", of(func(s *snapshot) eval.Value { return eval.Text(s.Schema) })).shared(),
		define("current_schemas", func(s *snapshot, args []eval.Value) eval.Value {
			if args[0].Bool() && s.hasTemporary("") {
				return eval.TextArray([]string{TemporarySchema, catalogSchema, s.Schema})
			} else if args[0].Bool() {
				return eval.TextArray([]string{catalogSchema, s.Schema})
			}
			return eval.TextArray([]string{s.Schema})
		}, boolean),
		define("current_setting", currentSetting, text).shared(),
		define("current_setting", currentSetting, text, boolean).shared(),
		define("set_config", func(s *snapshot, args []eval.Value) eval.Value {
			if args[0].IsNull() || args[1].IsNull() {
				eval.Raise(sqlstate.Errorf(sqlstate.NullValueNotAllowed,
					"set_config needs a name and a value; RESET restores a parameter"))
			}
			return eval.Text(
				eval.Must(s.session.SetConfig(s.Context(), args[0].Text(), args[1].Text(), args[2].Bool())))
		}, text, text, boolean).withEffects(),
		define("now", now).shared(),
		define("transaction_timestamp", now).shared(),
		define("statement_timestamp", own(func(b Backend) eval.Value { return eval.Time(b.QueryStart) })).
			shared(),
		define("clock_timestamp", of(func(*snapshot) eval.Value { return eval.Time(time.Now()) })).shared(),
		define("pg_postmaster_start_time",
			of(func(s *snapshot) eval.Value { return eval.Time(s.ServerStart) })),
		define("pg_backend_pid", of(func(s *snapshot) eval.Value { return eval.Int(s.PID) })).shared(),
		define("inet_client_addr", own(client(clientHost))),
		define("inet_client_port", own(client(clientPort))),
		define("pg_cancel_backend", signal(func(b Backend) { b.Cancel() }), int4).withEffects(),
		define("pg_terminate_backend", terminate, int4).withEffects(),
		define("pg_sleep", sleep, pgtypes.Float8).withEffects(),
		// No advisory lock can be taken, so none is ever held.
		define("pg_advisory_unlock_all", always(eval.Text(""))),
		define("pg_is_in_recovery", of(func(s *snapshot) eval.Value {
			return eval.Bool(eval.Must(s.session.Setting(s.Context(), "in_hot_standby")) == "on")
		})),
		define("pg_client_encoding", func(s *snapshot, _ []eval.Value) eval.Value {
			return currentSetting(s, []eval.Value{eval.Text("client_encoding")})
		}),
		define("getdatabaseencoding", always(eval.Text("UTF8"))),
		define("pg_my_temp_schema", of(func(s *snapshot) eval.Value {
			if !s.hasTemporary("") {
				return zero
			}
			return namespaceID(s.findNamespace(TemporarySchema))
		})),
		define("pg_is_other_temp_schema", always(no), oid),
		define("txid_current", always(eval.Int(eval.TransactionID))),
	}
}
