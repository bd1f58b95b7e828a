package wire

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/jackc/pgproto3/v2"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// The codes that stand in a start-up packet for the protocol version.
const (
	cancelRequest = 1234<<16 | 5678
	sslRequest    = 1234<<16 | 5679
	gssEncRequest = 1234<<16 | 5680
)

// protocolOptionPrefix marks a start-up parameter that extends the protocol.
const protocolOptionPrefix = "_pq_."

var errLoginTime = sqlstate.Errorf(sqlstate.QueryCanceled, "canceling authentication due to timeout")

// logIn takes a connection from its first byte to its first ReadyForQuery.
func (c *conn) logIn() error {
	timer := time.AfterFunc(c.server.config.Limits.LoginTime, func() { c.end(errLoginTime) })
	defer timer.Stop()

	handshake := handshake{conn: c, timer: timer}
	if address, ok := c.socket.RemoteAddr().(*net.TCPAddr); ok {
		handshake.host = address.AddrPort().Addr().Unmap()
	}
	if err := handshake.negotiate(); err != nil {
		return err
	}
	if err := handshake.authenticate(); err != nil {
		return err
	}
	if err := c.server.admit(c); err != nil {
		return err
	}
	c.in.pool = &c.server.inputs
	c.out.send(&pgproto3.AuthenticationOk{})
	c.out.release()
	c.out.buf, c.out.statuses = append(c.out.buf, c.out.statuses...), nil
	c.out.send(&pgproto3.BackendKeyData{ProcessID: c.pid, SecretKey: binary.BigEndian.Uint32(c.secret[:])})
	c.ready()
	return nil
}

// handshake is what a connection needs only until it has logged in.
type handshake struct {
	*conn
	host  netip.Addr
	login Login
	// timer ends a login that takes too long.
	timer *time.Timer
	// certificate is the one that the client saw, or nil without TLS.
	certificate *keyPair
}

// negotiate settles encryption and the protocol version, and reads the login.
func (h *handshake) negotiate() error {
	if err := h.in.fill(1); err != nil {
		return err
	}
	sslAsked, gssAsked := false, false
	if h.in.buffered()[0] == tlsHandshakeRecord {
		if err := h.startTLS(true); err != nil {
			return err
		}
		sslAsked, gssAsked = true, true
	}
	for {
		packet, err := h.readPacket()
		if err != nil {
			return err
		}
		switch code := uint32(packet.int32()); {
		case code == cancelRequest:
			h.server.cancel(packet.rest)
			return errClientGone
		case code == sslRequest && !sslAsked:
			sslAsked = true
			err = h.answerEncryptionRequest(h.server.config.Certificate != nil)
		case code == gssEncRequest && !gssAsked && h.certificate == nil:
			gssAsked = true
			err = h.answerEncryptionRequest(false)
		default:
			return h.readStartup(code, &packet)
		}
		if err != nil {
			return err
		}
	}
}

func (h *handshake) readPacket() (payload, error) {
	header, err := h.in.take(4)
	if err != nil {
		return payload{}, err
	}
	length := binary.BigEndian.Uint32(header)
	if length < 8 || length > maxLoginMessageSize {
		return payload{}, protocolViolation("invalid length of startup packet: the limit is %d bytes",
			maxLoginMessageSize)
	}
	body, err := h.in.take(int(length) - 4)
	return payload{rest: body}, err
}

func (h *handshake) answerEncryptionRequest(accept bool) error {
	if !accept {
		return h.write([]byte{'N'})
	}
	// An attacker on the network could have added these bytes, which would then pass for
	// encrypted ones.
	if len(h.in.buffered()) > 0 {
		return protocolViolation("received unencrypted data after SSL request")
	}
	if err := h.write([]byte{'S'}); err != nil {
		return err
	}
	return h.startTLS(false)
}

func (h *handshake) readStartup(version uint32, packet *payload) error {
	major, minor := version>>16, version&0xffff
	if major != 3 {
		return sqlstate.Errorf(sqlstate.FeatureNotSupported,
			"unsupported frontend protocol %d.%d: server supports 3.0 to 3.0", major, minor)
	}
	h.login = Login{
		Address: h.socket.RemoteAddr().String(), Loopback: h.host.IsLoopback(), Parameters: map[string]string{},
	}
	var options string
	var unknown []string
	for name := packet.text(); len(name) > 0; name = packet.text() {
		switch name, value := string(name), string(packet.text()); {
		case name == "user":
			h.login.User = value
		case name == "database":
			h.login.Database = value
		case name == "options":
			options = value
		case name == "replication":
			if wanted, err := pgtypes.ParseBool(value); wanted || err != nil {
				return sqlstate.Errorf(sqlstate.FeatureNotSupported, "replication connections are not supported")
			}
		case strings.HasPrefix(name, protocolOptionPrefix):
			unknown = append(unknown, name)
		default:
			h.login.Parameters[name] = value
		}
	}
	if packet.finish() != nil {
		return protocolViolation("invalid startup packet layout: expected terminator as last byte")
	}
	if minor > 0 || len(unknown) > 0 {
		h.out.negotiateProtocolVersion(unknown)
	}
	if h.login.User == "" {
		return sqlstate.Errorf(sqlstate.InvalidAuthorization, "no user name specified in startup packet")
	}
	return addOptions(h.login.Parameters, options)
}

func (o *output) negotiateProtocolVersion(unknownOptions []string) {
	start := o.open('v')
	o.int32(pgproto3.ProtocolVersionNumber)
	o.int32(len(unknownOptions))
	for _, name := range unknownOptions {
		o.text(name)
	}
	o.seal(start)
}

// addOptions adds the settings of "-c name=value --name=value". A start-up
// parameter of the same name wins, as in PostgreSQL.
func addOptions(parameters map[string]string, options string) error {
	given := map[string]bool{}
	for name := range parameters {
		given[strings.ToLower(name)] = true
	}
	for words := splitOptions(options); len(words) > 0; words = words[1:] {
		setting, isSwitch := words[0], false
		if setting == "-c" && len(words) > 1 {
			words = words[1:]
			setting, isSwitch = words[0], true
		} else if strings.HasPrefix(setting, "-c") || strings.HasPrefix(setting, "--") {
			setting, isSwitch = setting[2:], true
		}
		name, value, hasValue := strings.Cut(setting, "=")
		if !isSwitch || !hasValue {
			return sqlstate.Errorf(sqlstate.SyntaxError, "invalid command-line argument for server process: %s", name).
				WithHint("Write options as -c name=value.")
		}
		if name = strings.ReplaceAll(name, "-", "_"); !given[strings.ToLower(name)] {
			parameters[name] = value
		}
	}
	return nil
}

// splitOptions splits at white space. A backslash keeps the byte after it.
func splitOptions(options string) (words []string) {
	var word []byte
	for i := 0; i <= len(options); i++ {
		switch {
		case i == len(options) || strings.IndexByte(" \t\r\n", options[i]) >= 0:
			if len(word) > 0 {
				words, word = append(words, string(word)), word[:0]
			}
		case options[i] == '\\' && i+1 < len(options):
			i++
			fallthrough
		default:
			word = append(word, options[i])
		}
	}
	return words
}
