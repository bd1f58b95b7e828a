package wire

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/netip"
	"sync"

	"github.com/jackc/pgproto3/v2"
	"github.com/xdg-go/scram"

	"github.com/clickrunner/clickrunner/internal/auth"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const (
	scramPlain = "SCRAM-SHA-256"
	scramBound = "SCRAM-SHA-256-PLUS"
	// scramIterations is PostgreSQL's default, and the least that pgjdbc takes.
	scramIterations = 4096
	scramSaltSize   = 16
)

var (
	errWrongPassword  = sqlstate.Errorf(sqlstate.InvalidPassword, "wrong password")
	errMalformedSCRAM = protocolViolation("malformed SCRAM message")
)

// authenticate asks for the password and opens the session. Nothing that
// depends on the password reaches the client before the throttle lets it.
func (h *handshake) authenticate() error {
	config := &h.server.config
	private, err := auth.CheckChannel(h.host, h.certificate != nil, config.AllowPlaintext)
	if err != nil {
		return sqlstate.Of(err).WithHint("Connect with sslmode=require or stricter.")
	}
	var proof string
	if password, known := h.server.backend.Password(h.login.User); known || !private || config.SCRAMOnly {
		h.login.Password = password
		proof, err = h.exchangeSCRAM(known)
	} else {
		h.login.Password, err = h.askPassword()
	}
	if err != nil && !errors.Is(err, errWrongPassword) {
		return err
	}
	if err == nil {
		if config.BackendTime > 0 {
			h.timer.Reset(config.Limits.LoginTime + config.BackendTime)
		}
		err = h.openSession()
	}

	if err := config.Throttle.Answer(h.life, h.peer(), h.login.User, err, &config.Logger); err != nil {
		return err
	}
	if proof != "" {
		h.out.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(proof)})
	}
	return nil
}

func (h *handshake) peer() netip.AddrPort { return auth.Peer(h.login.Address) }

func (h *handshake) openSession() error {
	h.out.reserved = true
	session, err := h.server.backend.Open(h.life, h.login, h.conn)
	if err == nil {
		h.session, h.out.charset = session, session.Charset
		h.work = h.server.config.Memory.Claim(h.login.User)
		h.kept = h.work.Another()
	}
	return err
}

// ask sends an authentication request and reads the client's answer.
func (h *handshake) ask(request pgproto3.BackendMessage) (payload, error) {
	h.out.send(request)
	if err := h.flush(); err != nil {
		return payload{}, err
	}
	kind, length, err := h.in.header()
	switch {
	case err != nil:
		return payload{}, err
	case kind == 'X':
		return payload{}, errClientGone
	case kind != 'p':
		return payload{}, protocolViolation("expected password response, got message type %d", kind)
	case length > maxLoginMessageSize:
		return payload{}, protocolViolation("invalid message length: the limit before login is %d bytes",
			maxLoginMessageSize)
	}
	body, err := h.in.take(length)
	return payload{rest: body}, err
}

func (h *handshake) askPassword() (string, error) {
	answer, err := h.ask(&pgproto3.AuthenticationCleartextPassword{})
	if err != nil {
		return "", err
	}
	password := string(answer.text())
	return password, answer.finish()
}

// exchangeSCRAM returns the server's proof. A user who is not known goes
// through the same steps, against keys that no password matches.
func (h *handshake) exchangeSCRAM(known bool) (string, error) {
	var binding scram.ChannelBinding
	mechanisms := []string{scramPlain}
	if h.certificate != nil && h.certificate.binding.IsSupported() {
		binding, mechanisms = h.certificate.binding, []string{scramBound, scramPlain}
	}
	answer, err := h.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: mechanisms})
	if err != nil {
		return "", err
	}
	mechanism := string(answer.text())
	first, _ := answer.value()
	if answer.finish() != nil || len(first) == 0 {
		return "", errMalformedSCRAM
	}
	if bound := first[0] == 'p'; bound && mechanism != scramBound || !bound && mechanism != scramPlain {
		return "", protocolViolation("client selected an invalid SASL authentication mechanism")
	}

	// The name in SCRAM's own message does not count, as in PostgreSQL.
	server, _ := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) {
		return h.server.keys.credentials(h.login.User, h.login.Password, known), nil
	})
	conversation := server.NewConversationWithChannelBinding(binding)
	challenge, err := conversation.Step(string(first))
	if err != nil {
		return "", errMalformedSCRAM
	}
	if answer, err = h.ask(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}); err != nil {
		return "", err
	}
	proof, err := conversation.Step(string(answer.rest))
	if err != nil || !conversation.Valid() || !known {
		return "", errWrongPassword
	}
	return proof, nil
}

// scramKeys derives each known user's keys once, since that is by design the
// slow part of a login. The backend's list of users bounds it.
type scramKeys struct {
	secret []byte

	mu     sync.Mutex
	byUser map[string]derivedKeys
}

type derivedKeys struct {
	password    string
	credentials scram.StoredCredentials
}

func newSCRAMKeys() *scramKeys {
	return &scramKeys{secret: []byte(rand.Text()), byUser: map[string]derivedKeys{}}
}

func (k *scramKeys) credentials(user, password string, known bool) scram.StoredCredentials {
	// A name always gets the same salt, known or not, so the salt does not reveal who
	// exists.
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte(user))
	factors := scram.KeyFactors{Salt: string(mac.Sum(nil)[:scramSaltSize]), Iters: scramIterations}
	if !known {
		return scram.StoredCredentials{KeyFactors: factors, StoredKey: make([]byte, sha256.Size)}
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	if derived, ok := k.byUser[user]; ok && derived.password == password {
		return derived.credentials
	}
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// Clients use a password that SASLprep refuses as it is.
		client, _ = scram.SHA256.NewClientUnprepped("", password, "")
	}
	credentials, _ := client.GetStoredCredentialsWithError(factors)
	k.byUser[user] = derivedKeys{password: password, credentials: credentials}
	return credentials
}
