package main

import (
	"os"
	"regexp"
	"strings"
	"unsafe"
)

var urlPassword = regexp.MustCompile(`://[^:/]*:(.*)@|password=([^&]*)`)

// takeArguments returns a copy of the program's arguments, and overwrites the
// passwords in the originals, which every local user can list.
func takeArguments() []string {
	args := make([]string, 0, len(os.Args))
	for _, original := range os.Args[1:] {
		arg := strings.Clone(original)
		args = append(args, arg)
		// Go's strings are the very memory that the kernel shows.
		memory := unsafe.Slice(unsafe.StringData(original), len(original))
		for _, match := range urlPassword.FindAllStringSubmatchIndex(arg, -1) {
			for i := max(match[2], match[4]); i < max(match[3], match[5]); i++ {
				memory[i] = '*'
			}
		}
	}
	return args
}
