package chblock

import (
	"math"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
)

// The layouts of Dynamic and JSON. A server sends the first of each at our
// revision, and the others when a setting asks for them.
const (
	dynamicFirst     = 1
	dynamicSecond    = 2
	dynamicFlattened = 3

	jsonFirst     = 0
	jsonText      = 1
	jsonSecond    = 2
	jsonFlattened = 3
)

// plainVariants is the layout of a Variant with a byte for each row.
const plainVariants = 0

// sharedVariant is the member of a Dynamic for values of any further type.
const sharedVariant = "SharedVariant"

// Cell points to a value. Its Column is nil for NULL.
type Cell struct {
	// Path is set within JSON. Dots separate its keys.
	Path   string
	Column *Column
	Row    int
}

// mixed is the state of a column whose rows differ in type.
type mixed struct {
	cells []Cell
	// flattened is a layout with no shared member.
	flattened bool
	// asText is JSON that the server has printed.
	asText bool
	// shared holds the values that came with their own types, by the encoding
	// of the type.
	shared map[string]*Column
}

// Paths returns the values in a row of JSON, in order of path. JSON that the
// server has printed is one String with no path; see IsPrinted.
func (c *Column) Paths(row int) []Cell {
	from, to := c.Range(row)
	return c.cells[from:to]
}

// IsPrinted reports whether a JSON column came as text.
func (c *Column) IsPrinted() bool { return c.asText }

func (in *reader) variantMode() { in.require(in.uint64() == plainVariants, "variant mode") }

func (in *reader) dynamicPrefix(c *Column) {
	layout := in.uint64()
	in.require(dynamicFirst <= layout && layout <= dynamicFlattened, "Dynamic layout")
	if layout == dynamicFirst {
		in.count() // the most types that it may hold
	}
	for count := in.count(); count > 0 && in.err == nil; count-- {
		c.Children = append(c.Children, NewColumn("", in.parseType(in.text())))
	}
	c.flattened = layout == dynamicFlattened
	if !c.flattened {
		c.Children = append(c.Children, NewColumn("", &chtype.Type{Name: sharedVariant, Kind: chtype.String}))
		slices.SortFunc(c.Children, func(a, b *Column) int { return strings.Compare(a.Type.Name, b.Type.Name) })
		in.variantMode()
	}
}

func (in *reader) variants(c *Column, rows int) {
	null, width := uint64(math.MaxUint8), 1
	if c.flattened {
		for null = uint64(len(c.Children)); null>>(8*width) != 0; {
			width *= 2
		}
	}
	c.data = in.extend(c.data, rows*width)
	counts := make([]int, len(c.Children))
	for row := 0; row < rows && in.err == nil; row++ {
		var cell Cell
		if member := unsigned(c.data[row*width : (row+1)*width]); member != null &&
			in.require(member < uint64(len(counts)), "variant member") {
			cell = Cell{Column: c.Children[member], Row: counts[member]}
			counts[member]++
		}
		c.cells = append(c.cells, cell)
	}
	for i, child := range c.Children {
		in.values(child, counts[i])
	}
	for i, cell := range c.cells {
		if in.err == nil && cell.Column != nil && cell.Column.Type.Kind == chtype.String &&
			cell.Column.Type.Name == sharedVariant {
			c.cells[i] = in.sharedValue(c, cell.Column.StringAt(cell.Row))
		}
	}
}

func (in *reader) jsonPrefix(c *Column) {
	layout := in.uint64()
	in.require(layout <= jsonFlattened, "JSON layout")
	c.asText, c.flattened = layout == jsonText, layout == jsonFlattened
	if c.asText {
		return
	}
	if layout == jsonFirst {
		in.count() // the most paths that it may hold
	}
	for i, path := range c.Type.Names {
		c.Children[i].Name = path
	}
	dynamic := &chtype.Type{Name: "Dynamic", Kind: chtype.Dynamic}
	for count := in.count(); count > 0 && in.err == nil; count-- {
		c.Children = append(c.Children, NewColumn(in.text(), dynamic))
	}
}

func (in *reader) json(c *Column, rows int) {
	if c.asText {
		texts := NewColumn("", chtype.MustParse("String"))
		in.values(texts, rows)
		for row := range texts.Len() {
			c.cells = append(c.cells, Cell{Column: texts, Row: row})
			c.ends = append(c.ends, row+1)
		}
		return
	}
	in.children(c, rows)
	var rest *Column
	if !c.flattened {
		rest = NewColumn("", chtype.MustParse("Map(String, String)"))
		in.values(rest, rows)
	}
	for row := 0; row < rows && in.err == nil; row++ {
		for i, child := range c.Children {
			if i < len(c.Type.Names) {
				c.cells = append(c.cells, Cell{Path: child.Name, Column: child, Row: row})
			} else {
				c.addPath(child.Name, child.cells[row])
			}
		}
		if rest != nil {
			for from, to := rest.Range(row); from < to; from++ {
				c.addPath(rest.Children[0].String(from), in.sharedValue(c, rest.Children[1].StringAt(from)))
			}
		}
		c.endObject()
	}
}

// addPath adds a dynamic path to the open row of JSON. NULL means it is absent.
func (c *Column) addPath(path string, cell Cell) {
	if cell.Column != nil {
		cell.Path = path
		c.cells = append(c.cells, cell)
	}
}

func (c *Column) endObject() {
	c.ends = append(c.ends, len(c.cells))
	slices.SortFunc(c.Paths(len(c.ends)-1), func(a, b Cell) int { return strings.Compare(a.Path, b.Path) })
}

// sharedValue decodes a value that carries its own type into owner's columns.
func (in *reader) sharedValue(owner *Column, encoded []byte) Cell {
	values := valueReader{reader: in, rest: encoded}
	return values.typedValue(owner)
}
