package auth

import (
	"net/netip"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Peer reads a socket's remote address. One that is not IP counts as another host.
func Peer(address string) netip.AddrPort {
	peer, _ := netip.ParseAddrPort(address)
	return netip.AddrPortFrom(peer.Addr().Unmap(), peer.Port())
}

// CheckChannel fails for a connection over which nobody may log in. One that is
// allowed but not private is only for the users whom the configuration lists.
func CheckChannel(host netip.Addr, hasTLS, allowPlaintext bool) (isPrivate bool, _ error) {
	isPrivate = hasTLS || host.IsLoopback()
	if !isPrivate && !allowPlaintext {
		return false, sqlstate.Errorf(sqlstate.InvalidAuthorization, "connections from other hosts must use TLS")
	}
	return isPrivate, nil
}
