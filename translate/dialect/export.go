package dialect

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// A subquery passes on the other forms of its values in further columns. ClickHouse computes only those that are used.

// exportForms makes a subquery pass on the places of its columns, their keys, and the stored forms that have shortcuts.
func (c *compiler) exportForms(q *query) {
	if q.distinct {
		return
	}
	for i := range q.columns {
		o := &q.columns[i]
		if o.value.places != "" {
			o.placesAlias = c.newName("_c")
		}
		switch keys := o.value.known().keys; {
		case q.groups:
		case o.value.stored != "":
			if o.value.native != nil && o.value.known().of != "" {
				o.storedAlias = c.newName("_c")
			}
		case !o.value.isConstant() && !slices.Contains(keys, o.value.sql):
			o.keyAliases = mapped(keys, func(string) string { return c.newName("_c") })
		}
	}
}

// furtherColumns continues the select list after the output's own column.
func (o output) furtherColumns() string {
	list := when(o.placesAlias != "", ", "+o.value.places+" AS "+o.placesAlias) +
		when(o.storedAlias != "", ", "+o.value.stored+" AS "+o.storedAlias)
	for i, alias := range o.keyAliases {
		list += ", " + o.value.known().keys[i] + " AS " + alias
	}
	return list
}

// columnsOf makes a query's results the columns of a table with an alias.
func columnsOf(outputs []output, table string) []*column {
	return mapped(outputs, func(o output) *column {
		value := o.value.movedTo(table + "." + o.alias)
		if o.storedAlias != "" {
			value.stored, value.maxBytes = table+"."+o.storedAlias, o.value.maxBytes
			if o.value.known().keys != nil {
				value.sql, _ = replaceKeys(o.value.sql, []string{o.value.stored}, []string{value.stored}, table)
			}
			value = value.storedAs(value.native)
		}
		if remade, done := o.fromKeys(table); done {
			value = remade
		}
		value.places = when(o.placesAlias != "", table+"."+o.placesAlias)
		return &column{name: o.name, value: value}
	})
}

// fromKeys makes the value anew from the columns of its keys, so that the query around can group by those.
func (o output) fromKeys(table string) (_ expr, done bool) {
	if o.keyAliases == nil {
		return expr{}, false
	}
	inner := o.value.known()
	outer := shortcuts{
		keys: mapped(o.keyAliases, func(alias string) string { return table + "." + alias }),
		room: inner.room, magnitude: inner.magnitude, isDaily: inner.isDaily,
	}
	done = true
	moved := func(sql string) string {
		sql, isWhole := replaceKeys(sql, inner.keys, outer.keys, table)
		done = done && isWhole
		return sql
	}
	outer.day, outer.clock = moved(inner.day), moved(inner.clock)
	if inner.units != nil {
		count := *inner.units
		count.sql = moved(count.sql)
		outer.units = &count
	}
	value := o.value.as(moved(o.value.sql), o.value.typ).knowing(outer)
	return value, done
}

// replaceKeys writes names in place of keys, token by token, since a literal could look like one.
// isWhole says that no other column is read.
func replaceKeys(sql string, keys, names []string, table string) (_ string, isWhole bool) {
	var out strings.Builder
	copied := 0
	scanner := sqllex.NewScanner(sql, sqllex.ClickHouse)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.Start < copied {
			continue
		}
		at := slices.IndexFunc(keys, func(key string) bool {
			rest, found := strings.CutPrefix(sql[token.Start:], key)
			return found && (token.Start == 0 || strings.ContainsAny(sql[token.Start-1:token.Start], " ([")) &&
				(rest == "" || strings.ContainsAny(rest[:1], " ,)]"))
		})
		switch {
		case at >= 0:
			out.WriteString(sql[copied:token.Start] + names[at])
			copied = token.Start + len(keys[at])
		case strings.HasPrefix(token.Text, "_e"):
			// An alias stands for one text, and the subquery may be read twice.
			out.WriteString(sql[copied:token.End()] + table)
			copied = token.End()
		case strings.HasPrefix(token.Text, "_t"), token.Is("SELECT"):
			return "", false
		}
	}
	return out.String() + sql[copied:], true
}
