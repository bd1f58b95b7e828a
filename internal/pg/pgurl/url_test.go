package pgurl

import (
	"strings"
	"testing"
)

func TestAPasswordIsNeverShown(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://u:secret@h:5/d?sslmode=disable":   "postgres://u@h:5/d",
		"postgresql://u:se%2Fcret@a:1,b:2/d":          "postgres://u@a:1/d",
		"postgres://u@h:5/d?password=secret":          "postgres://u@h:5/d",
		"postgres://u:123/secret@h/d":                 "",
		"postgres://u:123?secret@h/d":                 "",
		"postgres://u:a@secret@h/d":                   "",
		"postgres://u:%secret@h/d":                    "",
		"postgres://u:secret@h/d?sslmode=bad":         "",
		"postgres://u@h/d?password=secret&sslmode=no": "",
		"host=h password=secret":                      "",
	} {
		_, err := Parse(url)
		if got := Describe(url); got != want || (err != nil) != (want == "") ||
			err != nil && strings.Contains(err.Error(), "cret") {
			t.Errorf("%s gives %q and %v", url, got, err)
		}
	}
}
