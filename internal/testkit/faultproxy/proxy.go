// Package faultproxy is a TCP proxy on loopback that breaks on demand, for tests.
package faultproxy

import (
	"bytes"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/testkit/testcert"
)

const dialTimeout = 5 * time.Second

// Mode is how the proxy treats traffic.
type Mode int

// The modes.
const (
	// Pass forwards everything, also what Stall held back.
	Pass Mode = iota
	// Reset breaks open connections, and new ones as they arrive.
	Reset
	// Stall keeps connections open and delivers nothing, as a network partition does.
	Stall
)

// Proxy forwards connections to one address.
type Proxy struct {
	// Addr is where clients connect.
	Addr string

	running sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	targets []string
	// accepted counts the connections so far.
	accepted int
	rewrites []rewrite
	mode     Mode
	links    map[*link]struct{}
	marker   []byte
	// holds says that the reply to marker is kept back, and its link left open.
	holds   bool
	stallAt []byte
	stalled chan struct{}
}

type rewrite struct{ from, to []byte }

type link struct {
	client, server net.Conn
	// doomed means that the link breaks in place of the server's next reply.
	doomed bool
	// muted means that no more replies are delivered.
	muted bool
}

// Start starts a proxy for target that ends with the test.
func Start(t testing.TB, target string) *Proxy {
	t.Helper()
	return start(t, listen(t), target)
}

// StartTLS is Start for clients that speak TLS, to a target that does not.
func StartTLS(t testing.TB, target string, files testcert.Files) *Proxy {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		t.Fatal(err)
	}
	return start(t, tls.NewListener(listen(t), &tls.Config{Certificates: []tls.Certificate{pair}}), target)
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func start(t testing.TB, listener net.Listener, target string) *Proxy {
	p := &Proxy{Addr: listener.Addr().String(), targets: []string{target}, links: map[*link]struct{}{}}
	p.changed.L = &p.mu
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Set(Reset)
		p.running.Wait()
	})
	return p
}

// Set changes the mode.
func (p *Proxy) Set(mode Mode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mode = mode
	if mode == Reset {
		for l := range p.links {
			p.sever(l)
		}
	}
	p.changed.Broadcast()
}

// LoseReplyTo delivers the next request that holds marker within one read, and
// breaks its connection in place of the reply.
func (p *Proxy) LoseReplyTo(marker string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.marker, p.holds = []byte(marker), false
}

// HoldReplyTo is LoseReplyTo, but leaves the connection open, so that its client waits.
func (p *Proxy) HoldReplyTo(marker string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.marker, p.holds = []byte(marker), true
}

// Rewrite replaces a text in every request that holds it within one read. Both must be of one length.
func (p *Proxy) Rewrite(from, to string) {
	if len(from) != len(to) {
		panic("a rewrite must not change the length of a packet")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rewrites = append(p.rewrites, rewrite{[]byte(from), []byte(to)})
}

// Misspell changes the second letter of some words in every request, so that the server
// knows them as little as one from before their time.
func (p *Proxy) Misspell(words string) { p.Rewrite(words, words[:1]+"Z"+words[2:]) }

// Connections counts those that clients have made.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.accepted
}

// StallAt sets Stall when a request holds marker within one read. That request is the first to be held back.
// The channel is closed then. An empty marker calls this off.
func (p *Proxy) StallAt(marker string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stallAt, p.stalled = []byte(marker), make(chan struct{})
	return p.stalled
}

// Switch sends later connections to another target while the open ones stay,
// which is how a server looks whose users have changed. Several targets
// take turns, from the first on, as behind a balancer.
func (p *Proxy) Switch(targets ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.targets = targets
}

func (p *Proxy) serve(client net.Conn) {
	p.mu.Lock()
	target := p.targets[0]
	p.targets = slices.Concat(p.targets[1:], p.targets[:1])
	p.accepted++
	p.mu.Unlock()
	server, err := net.DialTimeout("tcp", target, dialTimeout)
	if err != nil {
		reset(client)
		return
	}
	l := &link{client: client, server: server}
	p.mu.Lock()
	p.links[l] = struct{}{}
	if p.mode == Reset {
		p.sever(l)
	}
	p.mu.Unlock()
	p.running.Go(func() { p.pump(l, l.server, l.client) })
	p.pump(l, l.client, l.server)
}

func (p *Proxy) pump(l *link, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		open, passes := p.admit(l, buffer[:n], from == l.client)
		if !open {
			return
		}
		if err == nil && passes {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			break
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
	from.Close()
	to.Close()
}

// admit waits out a stall, and reports whether the link is open, and whether data, as rewritten, goes on.
func (p *Proxy) admit(l *link, data []byte, isRequest bool) (open, passes bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isRequest && len(p.stallAt) > 0 && bytes.Contains(data, p.stallAt) {
		p.mode, p.stallAt = Stall, nil
		close(p.stalled)
	}
	for p.mode == Stall {
		p.changed.Wait()
	}
	if isRequest && p.marker != nil && bytes.Contains(data, p.marker) {
		l.doomed, l.muted, p.marker = !p.holds, p.holds, nil
	}
	for _, r := range p.rewrites {
		if isRequest {
			copy(data, bytes.ReplaceAll(data, r.from, r.to))
		}
	}
	if !isRequest && l.doomed {
		p.sever(l)
	}
	_, open = p.links[l]
	return open, isRequest || !l.muted
}

func (p *Proxy) sever(l *link) {
	delete(p.links, l)
	reset(l.client)
	reset(l.server)
}

func reset(conn net.Conn) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // It fails only if the connection is closed.
	conn.Close()
}
