package catalog

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/sem"
)

func TestOwnFunctionsHavePostgreSQLSignatures(t *testing.T) {
	for name, overloads := range functionsByName() {
		for _, f := range overloads {
			if !slices.ContainsFunc(sem.Signatures(name), func(s *sem.Signature) bool {
				return slices.Equal(s.Params, f.params)
			}) {
				t.Errorf("PostgreSQL has no %s%v", name, f.params)
			}
		}
	}
}

// noTables is a dialect.Environment that knows only its settings.
type noTables struct{ dialect.Environment }

func (noTables) Context() context.Context      { return context.Background() }
func (noTables) Setting(string) (string, bool) { return "1", true }

// sampleTypes has the types that both back ends can take, and a type for each polymorphic one.
var sampleTypes = map[string]string{
	"any": "text", "anyelement": "int4", "anynonarray": "int4", "anycompatible": "int4",
	"anyarray": "int4[]", "anycompatiblearray": "int4[]", "_text": "text[]", "_float8": "float8[]",
}

const sharedTypes = "bool int2 int4 int8 float4 float8 numeric text name bytea uuid inet json jsonb " +
	"date time timestamp timestamptz interval"

// sampleCall returns a query that calls a signature, or "" if a back end lacks one of its types.
func sampleCall(s *sem.Signature) string {
	var args []string
	for _, param := range s.Params {
		typ, _ := pgtypes.Lookup(param)
		name := sampleTypes[typ.Name]
		if slices.Contains(strings.Fields(sharedTypes), typ.Name) {
			name = typ.Name
		} else if name == "" {
			return ""
		}
		args = append(args, "(NULL::"+name+")")
	}
	last := len(args) - 1
	switch {
	case pgtree.IsOperator(s.Name):
		return "SELECT " + strings.Join(args[:last], "") + s.Name + args[last]
	case s.Name == "mode" || strings.HasPrefix(s.Name, "percentile_"):
		return fmt.Sprintf("SELECT %s(%s) WITHIN GROUP (ORDER BY %s)",
			s.Name, strings.Join(args[:last], ","), args[last])
	}
	return fmt.Sprintf("SELECT %q(%s)", s.Name, strings.Join(args, ", "))
}

// These start the errors with which each back end says that it lacks a function, or one of its types.
var (
	missingInDialect = regexp.MustCompile(`^(function|operator|comparing) `)
	missingInCatalog = regexp.MustCompile(
		`^(function|operator|aggregate|window function|this call|comparing|a value of type|a cast) `)
)

// TestFunctionsOfOneBackEnd lists what is answered with one kind of table, and refused with the other.
func TestFunctionsOfOneBackEnd(t *testing.T) {
	inDialect := func(sql string) bool {
		_, err := dialect.Translate(dialect.Request{
			Text: sql, Environment: noTables{}, Session: dialect.Session{Dialect: dialect.PostgreSQL, Zone: time.UTC},
		})
		return err == nil || !missingInDialect.MatchString(err.Error())
	}
	inCatalog := func(sql string) bool {
		query, err := Parse(t.Context(), bareSession{}, sql, sqllex.Standard)
		if query != nil {
			_, err = query.Plan(t.Context(), nil)
		}
		return err == nil || !missingInCatalog.MatchString(err.Error())
	}
	facts, err := os.ReadFile("../translate/sem/facts/signatures.tsv")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for line := range strings.Lines(string(facts)) {
		names = append(names, strings.Fields(line)[0])
	}
	var got strings.Builder
	for _, name := range slices.Compact(names) {
		for _, s := range sem.Signatures(name) {
			sql := sampleCall(s)
			if sql == "" {
				continue
			}
			has := func(backEnd func(string) bool) bool {
				return backEnd(sql) || !pgtree.IsOperator(name) && backEnd(sql+" OVER ()")
			}
			if translated, evaluated := has(inDialect), has(inCatalog); translated != evaluated {
				params := each(s.Params, func(param pgtypes.OID) []string { return []string{param.String()} })
				where := map[bool]string{true: "dialect", false: "eval"}[translated]
				fmt.Fprintf(&got, "%s\t%s(%s)\n", where, name, strings.Join(params, ", "))
			}
		}
	}
	const path = "testdata/one_back_end.tsv"
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if want, _ := os.ReadFile(path); string(want) != got.String() {
		t.Errorf("add the function to the other back end, or to %s with -update:\n%s",
			path, cmp.Diff(string(want), got.String()))
	}
}

var update = flag.Bool("update", false, "rewrite the lists, facts and answers that the tests check")
