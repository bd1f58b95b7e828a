package runnerdef

import (
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// define reads "name type; ..." and "name=value ...".
func define(columns, settings string) *Definition {
	d := &Definition{Name: Name{"default", "r"}, Settings: settingsOf(settings)}
	for column := range strings.SplitSeq(columns, "; ") {
		if name, kind, ok := strings.Cut(column, " "); ok {
			d.Columns = append(d.Columns, Column{Name: name, Type: kind})
		}
	}
	return d
}

func settingsOf(text string) (settings []Setting) {
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		settings = append(settings, Setting{Name: name, Value: strings.Trim(value, "'"), Quoted: value[0] == '\''})
	}
	return settings
}

func TestColumnsAreCheckedAsByClickHouse(t *testing.T) {
	for columns, want := range map[string]cherr.Code{
		"query TEXT; database VARCHAR(10); settings Map(LowCardinality(String),String)":   0,
		"name character varying; query String; depends_on text[]; event_time timestamptz": 0,
		"query String; event_time DateTime64(6, 'UTC')":                                   0,
		"":                             cherr.IncorrectQuery,
		"database String":              cherr.BadArguments,
		"Query String":                 cherr.BadArguments,
		"query Nullable(String)":       cherr.BadArguments,
		"query LowCardinality(String)": cherr.BadArguments,
		"query String; settings Map(String, UInt8)": cherr.BadArguments,
		"query String; query String":                cherr.IllegalColumn,
		"query string":                              cherr.UnknownType,
	} {
		_, err := define(columns, "").Normalize()
		if cherr.CodeOf(err) != want {
			t.Errorf("%s: got %v, want code %d", columns, err, want)
		}
	}
}

func TestSettingsAreCheckedAsByClickHouse(t *testing.T) {
	for want, cases := range map[cherr.Code][]string{
		0: {"threads='8'", "threads=2.5", "threads=true",
			"threads=1 threads=1024", "max_queue_size=18446744073709551615",
			"cluster='c' shard='02'", "cluster='c' shard='+1'",
			"cluster='c' shard='all'", "cluster=''", "speed=0", "durable=true"},
		cherr.BadArguments: {"threads=0", "threads=1025", "max_queue_size=0",
			"mode='SYNCHRONOUS'", "shard='1'", "priority=2",
			"cluster='c' shard='0'", "cluster='c' shard=''",
			"cluster='c' shard='ALL'", "speed=-1", "speed=nan", "overflow='drop'"},
		cherr.CannotConvertType:               {"threads=-1"},
		cherr.CannotParseInputAssertionFailed: {"threads='x'", "threads='1i'", "max_queue_size='99999999999T'"},
		cherr.BadGet:                          {"mode=1", "cluster='c' shard=2"},
		cherr.UnknownSetting:                  {"THREADS=1"},
	} {
		for _, settings := range cases {
			if _, err := define("query String", settings).Normalize(); cherr.CodeOf(err) != want {
				t.Errorf("%s: got %v, want code %d", settings, err, want)
			}
		}
	}
}

func TestOverflowIsSettledAtCreate(t *testing.T) {
	for _, c := range []struct {
		created, set string
		reset        []string
		capacity     int64
		overflow     Overflow
		shown        string
	}{
		{"", "", nil, 1004, Spool, ""},
		{"max_queue_size='1K'", "threads=2", nil, 1002, Discard, "max_queue_size = '1K', threads = 2"},
		{"max_queue_size='1Ki' overflow='spool'", "", nil, 1028, Spool, "max_queue_size = '1Ki', overflow = 'spool'"},
		{"", "max_queue_size=5", nil, 9, Spool, "max_queue_size = 5, overflow = 'spool'"},
		{"overflow='discard'", "", []string{"overflow"}, 1004, Spool, ""},
	} {
		d := define("query String", c.created)
		if _, err := d.Normalize(); err != nil {
			t.Fatal(err)
		}
		d, err := d.Modify(settingsOf(c.set), c.reset)
		if err != nil {
			t.Fatal(err)
		}
		options, _ := d.Options()
		if options.Capacity() != c.capacity || options.Overflow != c.overflow || d.ShowSettings() != c.shown {
			t.Errorf("%+v: got %+v, shown as %q", c, options, d.ShowSettings())
		}
	}
}

func TestModifyKeepsWhereJobsRun(t *testing.T) {
	for _, set := range []string{"cluster='other'", "durable=1", "priority=5", "threads=0"} {
		if _, err := define("query String", "").Modify(settingsOf(set), nil); cherr.CodeOf(err) != cherr.BadArguments {
			t.Errorf("%s: got %v", set, err)
		}
	}
}

func TestShowCreate(t *testing.T) {
	d := define("query text; settings Map(String,String)", "threads='8'")
	d.Name.Table, d.Definer, d.Comment = "my runner", "alice", "it's"
	d.Columns[0].Default = "'SELECT 1'"
	if _, err := d.Normalize(); err != nil {
		t.Fatal(err)
	}
	want := "CREATE TABLE default.`my runner`\n(\n    `query` String DEFAULT 'SELECT 1',\n    `settings` Map(String, " +
		"String)\n)\n" +
		"ENGINE = QueryRunner\nSETTINGS threads = '8'\nDEFINER = alice SQL SECURITY DEFINER\nCOMMENT 'it\\'s'"
	if got := d.ShowCreate(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	d.Settings = settingsOf("cluster='c'")
	if _, err := d.Normalize(); cherr.CodeOf(err) != cherr.BadArguments {
		t.Errorf("a definer with a cluster: got %v", err)
	}
}
