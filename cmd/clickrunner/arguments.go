package main

import (
	"os"
	"regexp"
	"strings"
	"unsafe"
)

// The two are looked for apart, since a match of one can end inside the other's.
var (
	userPassword      = regexp.MustCompile(`://[^:/]*:(.*)@`)
	parameterPassword = regexp.MustCompile(`password=([^&]*)`)
)

// takeArguments returns a copy of the program's arguments, and overwrites the
// passwords in the originals, which every local user can list.
func takeArguments() []string {
	args := make([]string, 0, len(os.Args))
	for _, original := range os.Args[1:] {
		args = append(args, strings.Clone(original))
		// Go's strings are the very memory that the kernel shows.
		wipePasswords(unsafe.Slice(unsafe.StringData(original), len(original)))
	}
	return args
}

func wipePasswords(arg []byte) {
	matches := append(userPassword.FindAllSubmatchIndex(arg, -1), parameterPassword.FindAllSubmatchIndex(arg, -1)...)
	for _, match := range matches {
		for i := match[2]; i < match[3]; i++ {
			arg[i] = '*'
		}
	}
}
