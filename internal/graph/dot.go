package graph

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// WriteDOT writes what WriteSVG draws in the language of Graphviz.
func (p Picture) WriteDOT(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out,
		"digraph jobs {\n  rankdir=RL; labelloc=t; fontname=Helvetica; label=%s;\n  node [fontname=Helvetica];\n",
		dotString(p.Title+"\n"+summary(p.Jobs)))
	for _, n := range group(p.Jobs, p.MaxNodes) {
		title, detail := n.labels()
		fmt.Fprintf(out, "  n%d [%s, tooltip=%s];\n", n.index,
			dotAttributes(title+"\n"+detail, n.shape(), n.look()), dotString(n.tooltip()))
		for _, other := range n.needs {
			fmt.Fprintf(out, "  n%d -> n%d;\n", n.index, other.index)
		}
	}
	fmt.Fprintln(out, "  subgraph cluster_legend {\n    label=Legend;")
	for stage := range stageCount {
		fmt.Fprintf(out, "    stage%d [%s];\n", stage, dotAttributes(stage.look().name, box, stage.look()))
	}
	for kind, name := range shapeNames() {
		fmt.Fprintf(out, "    pool%d [%s];\n", kind, dotAttributes(name, shape(kind), plain()))
	}
	fmt.Fprintln(out, "  }\n}")
	return out.Flush()
}

func dotAttributes(label string, kind shape, style look) string {
	outline := [...]string{
		box: "shape=box, style=filled", hexagon: "shape=hexagon, style=filled",
		ellipse: "shape=ellipse, style=filled", rounded: `shape=box, style="filled,rounded"`,
	}[kind]
	return fmt.Sprintf("label=%s, %s, fillcolor=%q, color=%q, fontcolor=%q, penwidth=%g",
		dotString(label), outline, style.fill, style.outline, style.ink, style.outlineWidth)
}

// dotString also escapes &, since Graphviz reads entities in labels.
func dotString(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "&", "&amp;", "\x00", "").
		Replace(strings.ToValidUTF8(text, "\ufffd")) + `"`
}
