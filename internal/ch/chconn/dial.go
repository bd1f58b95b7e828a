package chconn

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/rawsock"
)

// The client version that servers log. Only the protocol revision changes their behaviour.
const (
	clientMajor = 1
	clientMinor = 0
)

// Server is what a server says of itself.
type Server struct {
	Version  capability.Version
	TimeZone string
}

// Dial opens a connection that belongs to no pool. An empty database is the
// endpoint's. A refused login is a *cherr.Exception.
func Dial(ctx context.Context, endpoint Endpoint, database string, purpose Purpose) (*Conn, error) {
	return dialWithProfile(ctx, &endpoint, route{cmp.Or(database, endpoint.Database), purpose}, nil)
}

// Probe logs in on a new connection and hangs up.
func Probe(ctx context.Context, endpoint Endpoint) (Server, error) {
	c, err := dial(ctx, &endpoint, route{database: endpoint.Database})
	if err != nil {
		return Server{}, err
	}
	c.Close()
	return c.server, nil
}

// dialWithProfile asks the server for the user's settings, unless those of a server of its version are given.
func dialWithProfile(ctx context.Context, endpoint *Endpoint, to route, known *profile) (*Conn, error) {
	c, err := dial(ctx, endpoint, to)
	if err != nil {
		return nil, err
	}
	if known == nil || known.version != c.server.Version {
		bounded, cancel := withDialTimeout(ctx, endpoint)
		defer cancel()
		if known, err = c.readProfile(bounded); err != nil {
			c.Close()
			if cherr.CodeOf(err) == 0 {
				return nil, dialError(ctx, c.address, err)
			}
			if c, err = dial(ctx, endpoint, to); err != nil {
				return nil, err
			}
		}
		c.link.unwatch()
	}
	c.setProfile(known)
	return c, nil
}

var errDialTimeout = errors.New("it did not answer in time: it is stuck, or this is not its native port")

func withDialTimeout(ctx context.Context, endpoint *Endpoint) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, cmp.Or(endpoint.DialTimeout, defaultDialTimeout), errDialTimeout)
}

func dialError(ctx context.Context, address string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if cherr.CodeOf(err) != 0 {
		return err
	}
	if failure, ok := errors.AsType[*Error](err); ok {
		err = failure.Err
	}
	return &Error{Address: address, Err: err}
}

func dial(ctx context.Context, endpoint *Endpoint, to route) (*Conn, error) {
	c, err := dialAddress(ctx, endpoint, endpoint.Address, to)
	for _, address := range endpoint.Fallbacks {
		if NotSent(err) {
			c, err = dialAddress(ctx, endpoint, address, to)
		}
	}
	return c, err
}

func dialAddress(ctx context.Context, endpoint *Endpoint, address string, to route) (*Conn, error) {
	bounded, cancel := withDialTimeout(ctx, endpoint)
	defer cancel()
	tcp, err := new(net.Dialer).DialContext(bounded, "tcp", address)
	if err != nil {
		return nil, dialError(ctx, address, err)
	}
	c := &Conn{endpoint: endpoint, address: address, route: to, profile: &profile{}}
	c.link.raw, _ = tcp.(*net.TCPConn).SyscallConn() // it fails only for a zero value
	c.link.socket = rawsock.New(tcp, c.link.raw)
	c.link.conn = endpoint.secure(c.link.socket, address)
	if err := c.handshake(bounded); err != nil {
		err = cmp.Or(c.link.cause(), err)
		c.Close()
		return nil, dialError(ctx, address, err)
	}
	c.link.unwatch()
	return c, nil
}

func (c *Conn) handshake(ctx context.Context) error {
	if err := c.link.watch(ctx); err != nil {
		return err
	}
	proto.ClientHello{
		Name:            c.route.purpose.ClientName(),
		Major:           clientMajor,
		Minor:           clientMinor,
		ProtocolVersion: chblock.Revision,
		Database:        c.route.database,
		User:            cmp.Or(c.endpoint.User, defaultUser),
		Password:        c.endpoint.Password,
	}.Encode(&c.out)
	if err := c.flush(); err != nil {
		return err
	}
	c.in = proto.NewReader(&c.link)
	hello, err := c.readHello()
	if err != nil {
		return err
	}
	c.server = Server{
		Version:  capability.Version{Major: hello.Major, Minor: hello.Minor, Patch: hello.Patch},
		TimeZone: hello.Timezone,
	}
	if !proto.FeatureCustomSerialization.In(hello.Revision) {
		return cherr.Errorf(cherr.NotImplemented,
			"ClickHouse %s at %s is too old: 22.1 or later is needed", c.server.Version, c.address)
	}
	c.revision = min(hello.Revision, chblock.Revision)
	c.info = c.encodeInfo(c.route.purpose)
	if c.endpoint.Compress {
		c.compressor = compress.NewWriter(compress.LevelZero, compress.LZ4)
	}
	if proto.FeatureAddendum.In(c.revision) {
		c.out.PutString("") // the quota key
	}
	return c.flush()
}

func (c *Conn) readHello() (hello proto.ServerHello, err error) {
	code, err := c.in.ReadByte()
	switch {
	case err != nil:
		return hello, err
	case proto.ServerCode(code) == proto.ServerCodeHello:
		err = hello.DecodeAware(c.in, chblock.Revision)
		return hello, err
	case proto.ServerCode(code) != proto.ServerCodeException:
		return hello, errors.New("this is not ClickHouse's native port, or it needs secure=true")
	}
	exception, err := readException(c.in)
	if err != nil {
		return hello, err
	}
	return hello, exception
}
