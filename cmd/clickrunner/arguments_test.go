package main

import (
	"bytes"
	"testing"
)

func TestNoPartOfAPasswordStaysInAnArgument(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"clickhouse://svc:QQ@QQ@db1:9000",
		"--state=postgres://role@pg1/db?password=QQ&sslpassword=QQ",
		"postgres://role@pg1:5432/db?password=QQ@QQ&sslmode=require",
		"postgres://role:QQ@pg1/db?sslpassword=QQ@QQ",
	} {
		arg := []byte(text)
		wipePasswords(arg)
		if bytes.Contains(arg, []byte("Q")) {
			t.Errorf("%s is left as %s", text, arg)
		}
	}
}
