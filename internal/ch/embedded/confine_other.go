//go:build !linux

package embedded

// CanConfine reports whether the kernel can keep the engine to its own files.
func CanConfine() bool { return false }

func confine(_, _ string) error { return nil }
