package journal

import "golang.org/x/sys/unix"

// bootID differs for each start of the machine. It is empty if it cannot be read.
func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
