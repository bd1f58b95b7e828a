package rights

import (
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
)

// The tests of package home compare these rights with a server's. These have what only an older server would say.
func oldServer() *capability.Server {
	return capability.New(&capability.Build{Privileges: map[string]capability.Privilege{
		"ALL": {}, "SOURCES": {Parent: "ALL"}, "REMOTE": {Level: "GLOBAL", Parent: "SOURCES"},
		"S3": {Level: "GLOBAL", Parent: "SOURCES"}, "SELECT": {Level: "COLUMN", Parent: "ALL"},
	}}, capability.Settings{"readonly": {Value: "0"}})
}

func TestSourcesAsOlderServersSpellThem(t *testing.T) {
	for _, c := range []struct {
		lines []string
		want  bool
	}{
		{[]string{"GRANT SELECT, REMOTE ON *.* TO u"}, true},
		{[]string{"GRANT SOURCES ON *.* TO u WITH GRANT OPTION", "REVOKE GRANT OPTION FOR REMOTE ON *.* FROM u"}, true},
		{[]string{"GRANT ALL ON *.* TO u", "REVOKE REMOTE ON *.* FROM u"}, false},
		{[]string{"GRANT S3 ON *.* TO u", "GRANT ALL ON d.* TO u", "GRANT REMOTE, `x ON *.*` TO u"}, false},
	} {
		rights, err := New(oldServer(), [][]string{c.lines})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := rights.Has("REMOTE ON *.*"); got != c.want || err != nil {
			t.Errorf("%q: %v, %v", c.lines, got, err)
		}
	}
}

func TestARevocationThatCannotBeReadAllowsNothing(t *testing.T) {
	if _, err := New(oldServer(), [][]string{{"GRANT ALL ON *.* TO u", "REVOKE SELECT ON *.t FROM u"}}); err == nil {
		t.Error("it was passed over")
	}
}

func FuzzNoRevocationGivesARight(f *testing.F) {
	f.Add("SELECT(a, `b c`) ON d.t FROM u")
	f.Add("READ ON S3('s3://b/.*'), SELECT ON d*.* FROM u")
	f.Fuzz(func(t *testing.T, rest string) {
		rights, err := New(oldServer(), [][]string{{"REVOKE " + rest}})
		if err != nil {
			return
		}
		if has, _ := rights.Has("SELECT(a) ON d.t"); has {
			t.Errorf("REVOKE %s gives a right", rest)
		}
	})
}
