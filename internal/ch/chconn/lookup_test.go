package chconn_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// profileOf turns name=value pairs into a profile's XML.
func profileOf(pairs string) (profile string) {
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		profile += fmt.Sprintf("<%s>%s</%[1]s>", name, value)
	}
	return profile
}

func TestNoProfileChangesALookup(t *testing.T) {
	const breaks = " result_overflow_mode=break read_overflow_mode=break sort_overflow_mode=break " +
		"group_by_overflow_mode=any timeout_overflow_mode=break"
	// Each profile has the setting that its lookups must be refused for, or none.
	cases := map[string]string{
		"use_query_cache=1":                        "",
		"limit=2 offset=1":                         "",
		"additional_result_filter=0":               "",
		"dialect=prql":                             "",
		"max_result_rows=2 max_result_bytes=9":     "",
		"max_rows_to_read=5 max_columns_to_read=1": "",
		"max_rows_to_sort=2 max_rows_to_group_by=1 max_rows_to_read=5 max_block_size=3" + breaks: "",
		"aggregate_functions_null_for_empty=1 extremes=1 prefer_column_name_to_alias=1":          "",
		"additional_table_filters={'numbers':'id=1'}":                                            "",
		"force_primary_key=1 final=1 max_ast_elements=20":                                        "",
		"limit=2":                              "",
		"readonly=1 limit=0":                   "",
		"use_query_cache=1 limit=1 readonly=1": "",
		"compatibility=23.3":                   "",

		"readonly=1":                              "",
		"readonly=1 use_query_cache=1":            "",
		"readonly=1 limit=1":                      "",
		"readonly=1 limit=3 enable_analyzer=0":    "",
		"readonly=1 max_result_rows=2 extremes=1": "",
		"readonly=1 max_result_rows=2 max_rows_to_read=1000000 max_execution_time=1000" + breaks: "",
		"readonly=2 use_query_cache=1 offset=2":                                                  "",

		"readonly=1 offset=1":                                         "offset",
		"readonly=1 additional_result_filter=0":                       "additional_result_filter",
		"readonly=1 additional_table_filters={'numbers':'id=1'}":      "additional_table_filters",
		"readonly=1 max_rows_to_group_by=2 max_block_size=3" + breaks: "max_rows_to_group_by",
	}
	profiles := slices.Sorted(maps.Keys(cases))
	var users []testnode.User
	for i, profile := range profiles {
		users = append(users, testnode.User{
			Name: fmt.Sprint("u", i), Password: "pw", Grants: []string{"SELECT ON *.*"}, Profile: profileOf(profile),
		})
	}
	node := testnode.Start(t, testnode.Options{Users: users})
	node.Query(t,
		"CREATE TABLE numbers ORDER BY id SETTINGS index_granularity = 2 AS SELECT number AS id FROM numbers(90)")
	const query = `SELECT concat(toString(id % 7), ':', toString(sumIf(id, id > 85)), ':',
		(SELECT toString(count()) FROM system.databases)) AS text
		FROM numbers WHERE id + 1 > 0 GROUP BY id % 7 ORDER BY text`
	want := node.Query(t, query)

	for i, profile := range profiles {
		pool := newPool(t, node.DSNAs(users[i].Name, "pw"))
		rows, err := chconn.SelectAll[textRow](t.Context(), pool, chconn.Lookup(query))
		var got []string
		for _, row := range rows {
			got = append(got, row.Text)
		}
		switch culprit := cases[profile]; {
		case culprit != "" && (err == nil || !strings.Contains(err.Error(), culprit)):
			t.Errorf("%s: got %q, %v; want a refusal that names %s", profile, got, err, culprit)
		case culprit == "" && (err != nil || strings.Join(got, "\n") != want):
			t.Errorf("%s: got %q, %v; want %q", profile, got, err, want)
		}
	}
}

func TestAQueryAfterALookupKeepsTheAnalyzer(t *testing.T) {
	cached := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "u", Password: "pw", Profile: profileOf("use_query_cache=1")},
	}})
	conn := connect(t, cached.DSNAs("u", "pw"))
	got := texts(t, conn, chconn.Query{
		Text: "SELECT toString(getSetting('enable_analyzer')) SETTINGS use_query_cache = 0",
	})
	if !slices.Equal(got, []string{"true"}) {
		t.Errorf("enable_analyzer is %q", got)
	}
}

func TestALookupIgnoresTheSessionsAndTheEndpointsLimits(t *testing.T) {
	conn := connect(t, node.DSN()+"?offset=1")
	q := chconn.Lookup("SELECT toString(number) FROM numbers(3)")
	q.Settings = []chconn.Setting{{Name: "limit", Value: "1"}}
	if got := texts(t, conn, q); !slices.Equal(got, []string{"0", "1", "2"}) {
		t.Errorf("got %q", got)
	}
}
