package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestManualHasEveryKeyAndAWorkingExample(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range new(Config).keys() {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("%s is not in the manual", name)
		}
	}

	file := filepath.Join(t.TempDir(), "example.yaml")
	if err := os.WriteFile(file,
		regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(manual)[1], 0o600); err != nil {
		t.Fatal(err)
	}
	example, err := Load(Sources{File: file, Variable: func(name string) (string, bool) {
		return "", strings.HasSuffix(name, "_PW")
	}})
	if err != nil || len(example.Clusters["staging"]) != 2 {
		t.Errorf("the example gives %+v, %v", example, err)
	}
}
