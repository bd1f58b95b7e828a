package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// value is a key's text and where it was given.
type value struct {
	text string
	// origin is a file and line, a variable or a flag.
	origin string
	// dir is what a path is relative to. Empty is the working directory.
	dir string
	// literal text has no ${NAME} in it: it is a variable's own value.
	literal bool
}

func (v value) path() (string, error) {
	if rest, ok := strings.CutPrefix(v.text, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if filepath.IsAbs(v.text) {
		return v.text, nil
	}
	return filepath.Join(v.dir, v.text), nil
}

var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)\}|\$\{`)

// Expand replaces each ${NAME} with its variable, and $${ with ${. A variable
// in a DSN's user or password is percent-encoded, so it can hold anything.
func Expand(text string, variable func(string) (string, bool)) (string, error) {
	var expanded strings.Builder
	userStart, userEnd := strings.Index(text, "://"), strings.LastIndex(text, "@")
	done := 0
	for _, match := range reference.FindAllStringSubmatchIndex(text, -1) {
		expanded.WriteString(text[done:match[0]])
		done = match[1]
		if text[match[0]:done] == "$${" {
			expanded.WriteString("${")
			continue
		}
		if match[2] < 0 {
			return "", errors.New("${ must start a variable, as in ${NAME}; write $${ for the characters themselves")
		}
		name := text[match[2]:match[3]]
		replacement, ok := variable(name)
		if !ok {
			return "", fmt.Errorf("the variable %s is not set", name)
		}
		if 0 <= userStart && userStart < match[0] && match[0] < userEnd {
			replacement = url.User(replacement).String()
		}
		expanded.WriteString(replacement)
	}
	return expanded.String() + text[done:], nil
}
