// Package embedded runs a real ClickHouse, the libchdb library, in a child
// process that listens on loopback.
//
// The child is this same program under another name. Importing the package is
// all that a program or a test binary needs to be able to play that part.
package embedded

// AdminUser is the user that has every grant.
const AdminUser = "admin"

// Options describe one engine.
type Options struct {
	// Library is the path of libchdb.
	Library string
	// Dir holds the engine's data, and is all that the engine can write.
	Dir string
	// Port is the native protocol's port. Zero takes a free one.
	Port int
	// HTTP also opens the HTTP interface, on HTTPPort or else a free port.
	HTTP     bool
	HTTPPort int
	// TimeZone is the server's. Empty is this process's.
	TimeZone string
	// Users are read once, at the start: the engine has no CREATE USER.
	Users []User
	Roles []Role
	// Config holds further elements of ClickHouse's server configuration.
	Config string
}

// User is a ClickHouse user.
type User struct {
	Name     string
	Password string
	// Grants are what follows GRANT, such as "SELECT ON db.*" or a role, or are "REVOKE " and what follows that.
	Grants []string
	// Profile holds elements of the user's settings profile, such as
	// "<readonly>1</readonly>" or "<constraints>...</constraints>".
	Profile string
}

// Role is a ClickHouse role. Its Grants are like a user's.
type Role struct {
	Name   string
	Grants []string
}

// Admin returns the user that has every grant.
func Admin(password string) User {
	return User{Name: AdminUser, Password: password, Grants: []string{"ALL ON *.* WITH GRANT OPTION"}}
}
