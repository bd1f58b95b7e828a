// Package faultproxy is a TCP proxy on loopback that breaks on demand, for tests.
package faultproxy

import (
	"bytes"
	"net"
	"sync"
	"testing"
	"time"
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

	target  string
	running sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	mode    Mode
	links   map[*link]struct{}
	marker  []byte
}

type link struct {
	client, server *net.TCPConn
	// doomed means that the link breaks in place of the server's next reply.
	doomed bool
}

// Start starts a proxy for target that ends with the test.
func Start(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Addr: listener.Addr().String(), target: target, links: map[*link]struct{}{}}
	p.changed.L = &p.mu
	p.running.Go(func() {
		for {
			client, err := listener.AcceptTCP()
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
	p.marker = []byte(marker)
}

func (p *Proxy) serve(client *net.TCPConn) {
	server, err := net.DialTimeout("tcp", p.target, dialTimeout)
	if err != nil {
		reset(client)
		return
	}
	l := &link{client: client, server: server.(*net.TCPConn)}
	p.mu.Lock()
	p.links[l] = struct{}{}
	if p.mode == Reset {
		p.sever(l)
	}
	p.mu.Unlock()
	p.running.Go(func() { p.pump(l, l.server, l.client) })
	p.pump(l, l.client, l.server)
}

func (p *Proxy) pump(l *link, from, to *net.TCPConn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if !p.admit(l, buffer[:n], from == l.client) {
			return
		}
		if err == nil {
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

// admit waits out a stall, and reports whether data may go on.
func (p *Proxy) admit(l *link, data []byte, isRequest bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.mode == Stall {
		p.changed.Wait()
	}
	if isRequest && p.marker != nil && bytes.Contains(data, p.marker) {
		l.doomed, p.marker = true, nil
	}
	if !isRequest && l.doomed {
		p.sever(l)
	}
	_, open := p.links[l]
	return open
}

func (p *Proxy) sever(l *link) {
	delete(p.links, l)
	reset(l.client)
	reset(l.server)
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // It fails only if the connection is closed.
	conn.Close()
}
