package embedded

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	readFile  = unix.LANDLOCK_ACCESS_FS_READ_FILE
	writeFile = unix.LANDLOCK_ACCESS_FS_WRITE_FILE
	readTree  = readFile | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// Every right up to Landlock's second version, the first that lets files move between directories.
	allAccess  = unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1
	minimumABI = 2
)

// CanConfine reports whether the kernel can keep the engine to its own files.
func CanConfine() bool {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && abi >= minimumABI
}

// confine keeps this thread, and those it starts, from files outside dir but
// for the system's own. The library ignores user_files_path, so file() would
// otherwise read and write whatever the process can. Kernels without Landlock
// leave it unconfined.
func confine(dir, library string) error {
	if !CanConfine() {
		return nil
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: allAccess}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))

	for access, paths := range map[uint64][]string{
		allAccess &^ unix.LANDLOCK_ACCESS_FS_EXECUTE: {dir},
		readFile | writeFile:                         {"/dev/null"},
		readFile: {
			library, "/dev/urandom", "/proc/meminfo", "/proc/cpuinfo", "/etc/localtime", "/etc/ld.so.cache",
			"/etc/hosts", "/etc/host.conf", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/gai.conf",
		},
		readTree: {
			"/proc/self", "/proc/sys", "/sys", "/usr/lib", "/usr/lib64",
			"/usr/share", "/etc/ssl/certs", "/etc/pki/ca-trust",
		},
	} {
		for _, path := range paths {
			if err := allow(ruleset, path, access); err != nil {
				return err
			}
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func allow(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset,
		unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
