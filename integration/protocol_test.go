package integration

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/pgscript"
)

// playExchanges runs the scripts of testdata/protocol. Each is given the URL of
// a database with the tables empty(x) and three(x), and the view slow(x).
func playExchanges(t *testing.T, database func(*testing.T) string) {
	for _, file := range must(filepath.Glob("testdata/protocol/*.txt"))(t) {
		for _, exchange := range strings.Split("\n"+string(must(os.ReadFile(file))(t)), "\n== ")[1:] {
			name, script, _ := strings.Cut(exchange, "\n")
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+name, func(t *testing.T) {
				t.Parallel()
				pgscript.LogIn(t, database(t)).Play(script)
			})
		}
	}
}

// playStartups runs the exchanges that come before a login.
func playStartups(t *testing.T, address, user string) {
	for name, c := range map[string]struct {
		version    uint32
		parameters string
		want       []string
	}{
		"3.0": {3 << 16, "user\x00" + user + "\x00", []string{"AuthenticationSASL SCRAM-SHA-256"}},
		"3.2": {
			3<<16 | 2, "user\x00" + user + "\x00", []string{"NegotiateProtocolVersion 0 []", "AuthenticationSASL..."},
		},
		"an unknown option": {
			3<<16 | 9999, "user\x00" + user + "\x00_pq_.demo\x00\x00",
			[]string{"NegotiateProtocolVersion 0 [_pq_.demo]", "AuthenticationSASL..."},
		},
		"4.0": {
			4 << 16, "user\x00" + user + "\x00", []string{
				"ErrorResponse FATAL 0A000 unsupported frontend protocol 4.0: server supports 3.0 to 3.0",
				pgscript.Closed,
			},
		},
		"no user": {3 << 16, "database\x00d\x00", []string{"ErrorResponse FATAL 28000...", pgscript.Closed}},
		"no last byte": {
			3 << 16, "user\x00" + user,
			[]string{"ErrorResponse FATAL 08P01 invalid startup packet layout...", pgscript.Closed},
		},
	} {
		t.Run(name, func(t *testing.T) {
			client := pgscript.Dial(t, address)
			packet := binary.BigEndian.AppendUint32(nil, uint32(9+len(c.parameters)))
			must(client.Write(append(binary.BigEndian.AppendUint32(packet, c.version), c.parameters+"\x00"...)))(t)
			client.Expect(c.want...)
		})
	}
}

func TestProtocolExchanges(t *testing.T) {
	t.Parallel()
	playExchanges(t, func(t *testing.T) string {
		db := newDatabase(t)
		for _, definition := range []string{
			"TABLE %s.empty (x Int32) ENGINE = Memory",
			"VIEW %s.three AS SELECT toInt32(number + 1) AS x FROM numbers(3)",
			"VIEW %s.slow AS SELECT toInt64(number + 1) AS x FROM numbers(60000) " +
				"WHERE NOT sleepEachRow(0.001) SETTINGS max_block_size = 10",
		} {
			shared(t).home.Query(t, "CREATE "+strings.Replace(definition, "%s", db.name, 1))
		}
		return db.url()
	})
}

func TestProtocolNegotiation(t *testing.T) {
	t.Parallel()
	db := shared(t).database("default")
	playStartups(t, db.server.addr, db.user)
	wantText(t, db.connect(t, "max_protocol_version=3.2"), "SELECT 1", "1")
}
