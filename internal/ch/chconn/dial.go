package chconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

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
	return dialer{endpoint: &endpoint, to: route{cmp.Or(database, endpoint.Database), purpose}}.open(ctx, nil)
}

// Probe logs in on a new connection and hangs up.
func Probe(ctx context.Context, endpoint Endpoint) (Server, error) {
	c, err := dialer{endpoint: &endpoint, to: route{database: endpoint.Database}}.dial(ctx)
	if err != nil {
		return Server{}, err
	}
	c.Close()
	return c.server, nil
}

// dialer is how one connection is to be made.
type dialer struct {
	endpoint *Endpoint
	to       route
	// skipped is how many of the endpoint's addresses are tried last instead of first.
	skipped int
	// offersChunks is for a server that has demanded them.
	offersChunks bool
}

// open logs in, and asks the server for the user's settings unless those of a server of its version are known.
func (d dialer) open(ctx context.Context, known *profile) (*Conn, error) {
	c, err := d.dial(ctx)
	if err != nil {
		return nil, err
	}
	err = c.acquaint(ctx, known)
	if demandsChunks(err) && !d.offersChunks {
		c.Close()
		d.offersChunks = true
		return d.open(ctx, known)
	}
	if err == nil {
		return c, nil
	}
	c.Close()
	if cherr.CodeOf(err) == 0 {
		return nil, dialError(ctx, c.address, err)
	}
	// After some errors the server hangs up. One that is too busy to answer will say so to the caller too.
	again, err := d.dial(ctx)
	if err == nil {
		again.setProfile(c.profile)
	}
	return again, err
}

// acquaint learns what a connection needs to know before its first query.
func (c *Conn) acquaint(ctx context.Context, known *profile) (err error) {
	ctx, cancel := withTimeout(ctx, c.endpoint.Patience())
	defer cancel()
	defer c.link.unwatch()
	if known == nil || known.version != c.server.Version {
		var settings capability.Settings
		settings, err = c.readProfile(ctx)
		known = newProfile(c.server.Version, settings)
	}
	c.setProfile(known)
	if err == nil && c.route.purpose == Job {
		_, err = c.Node(ctx)
	}
	return err
}

var errDialTimeout = errors.New("it did not answer in time: it is stuck, or this is not its native port")

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, errDialTimeout)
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

func (d dialer) dial(ctx context.Context) (c *Conn, err error) {
	addresses := append([]string{d.endpoint.Address}, d.endpoint.Fallbacks...)
	for i := range addresses {
		if c, err = d.dialAddress(ctx, addresses[(i+d.skipped)%len(addresses)]); !NotSent(err) {
			break
		}
	}
	return c, err
}

func (d dialer) dialAddress(ctx context.Context, address string) (*Conn, error) {
	endpoint := d.endpoint
	bounded, cancel := withTimeout(ctx, endpoint.dialTimeout())
	defer cancel()
	tcp, err := new(net.Dialer).DialContext(bounded, "tcp", address)
	if err != nil {
		return nil, dialError(ctx, address, err)
	}
	c := &Conn{endpoint: endpoint, address: address, route: d.to, profile: &profile{}, offersChunks: d.offersChunks}
	c.link.raw, _ = tcp.(*net.TCPConn).SyscallConn() // it fails only for a zero value
	c.link.socket = rawsock.New(tcp, c.link.raw)
	c.link.conn = endpoint.secure(c.link.socket, address)
	if secured, isTLS := c.link.conn.(*tls.Conn); isTLS && endpoint.MaySleep() {
		if err = secured.HandshakeContext(bounded); err != nil {
			err = cmp.Or(context.Cause(bounded), err)
		}
		bounded, cancel = withTimeout(ctx, endpoint.Patience())
		defer cancel()
	}
	if err == nil {
		err = c.handshake(bounded)
	}
	if err != nil {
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
		ProtocolVersion: c.offeredRevision(),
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
	c.revision = min(hello.Revision, c.offeredRevision())
	chunks, err := c.readLaterHello()
	if err != nil {
		return err
	}
	c.info = c.encodeInfo(c.route.purpose, false)
	if c.endpoint.Compress {
		c.compressor = compress.NewWriter(compress.LevelZero, compress.LZ4)
	}
	if proto.FeatureAddendum.In(c.revision) {
		c.out.PutString("") // the quota key
	}
	if c.revision < revisionWithChunks {
		return c.flush()
	}
	chunks.encode(&c.out)
	err = c.flush()
	c.link.frame(chunks)
	return err
}

func (c *Conn) offeredRevision() int {
	if c.offersChunks {
		return revisionWithChunks
	}
	return chblock.Revision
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
