package graph

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"unicode"
)

const (
	margin       = 24.0
	headerHeight = 64.0
	minWidth     = 860.0
)

// canvas writes SVG. The first error of its writer comes out of close.
type canvas struct{ out *bufio.Writer }

// newCanvas starts a picture with a heading, and room below it for content of
// the given size, which has its origin at the top left.
func newCanvas(w io.Writer, width, height float64, title, subtitle string) canvas {
	c := canvas{bufio.NewWriter(w)}
	width, height = width+2*margin, height+headerHeight+2*margin
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" `+
		`font-family="Helvetica, Arial, sans-serif" role="img">`, width, height)
	c.printf(`<title>%s</title>`, escape(title))
	c.rect(0, 0, width, height, "#ffffff")
	c.text(margin, margin+16, 18, "start", ink, title)
	c.text(margin, margin+38, 13, "start", faint, subtitle)
	c.printf(`<g transform="translate(%g %g)">`, margin, margin+headerHeight)
	return c
}

func (c canvas) close() error {
	c.printf("</g></svg>")
	return c.out.Flush()
}

func (c canvas) printf(format string, args ...any) { fmt.Fprintf(c.out, format+"\n", args...) }

func (c canvas) text(x, y, size float64, anchor, colour, text string) {
	c.printf(`<text x="%.1f" y="%.1f" font-size="%g" text-anchor="%s" fill="%s">%s</text>`,
		x, y, size, anchor, colour, escape(text))
}

func (c canvas) rect(x, y, width, height float64, fill string) {
	c.printf(`<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`, x, y, width, height, fill)
}

func escape(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text)) // A Builder takes anything.
	return out.String()
}

// textWidth errs on the wide side, since the viewer chooses the font.
func textWidth(text string, size float64) float64 {
	ems := 0.0
	for _, r := range text {
		switch {
		case r > 0x2e80, strings.ContainsRune("mwMW…", r):
			ems++
		case unicode.IsUpper(r):
			ems += 0.72
		default:
			ems += 0.58
		}
	}
	return ems * size
}
