package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/clickrunner/clickrunner/engine/replay"
	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/internal/logging"
)

const (
	barWidth = 20
	// logEvery is how often progress gets a line where it cannot be redrawn.
	logEvery  = 5 * time.Second
	eraseLine = "\r\x1b[K"
)

// progressBar shows how a replay is getting on.
type progressBar struct {
	out      io.Writer
	terminal bool
	logged   time.Time
	warned   string
}

func newProgressBar(out io.Writer) *progressBar {
	return &progressBar{out: out, terminal: logging.IsTerminal(out), logged: time.Now()}
}

func (b *progressBar) show(p replay.Progress) {
	if p.Warning != b.warned {
		b.warned = p.Warning
		if p.Warning != "" {
			b.clear()
			fmt.Fprintln(b.out, "clickrunner:", p.Warning)
		}
	}
	line := []rune(progressLine(p))
	if b.terminal {
		// A line that wraps cannot be redrawn.
		if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
			line = line[:min(len(line), width-1)]
		}
		fmt.Fprint(b.out, eraseLine, string(line))
	} else if time.Since(b.logged) >= logEvery {
		b.logged = time.Now()
		fmt.Fprintln(b.out, string(line))
	}
}

func (b *progressBar) clear() {
	if b.terminal {
		fmt.Fprint(b.out, eraseLine)
	}
}

func progressLine(p replay.Progress) string {
	if p.Reading {
		return "reading the queries"
	}
	if p.Causes > 0 {
		return fmt.Sprintf("looking for causes: %d/%d", p.CausesDone, p.Causes)
	}
	line := report.Number(p.Replayed)
	if p.Total > 0 {
		line += "/" + report.Number(p.Total)
	}
	if p.Done > 0 {
		filled := int(p.Done * barWidth)
		line = "[" + strings.Repeat("#", filled) + strings.Repeat("-", barWidth-filled) + "] " + line
	}
	line += fmt.Sprintf("  %.0f/s", float64(p.Replayed)/p.Elapsed.Seconds())
	if p.Different > 0 {
		line += "  " + report.Number(p.Different) + " different"
	}
	if p.NewErrors > 0 {
		line += "  " + report.Number(p.NewErrors) + " failed"
	}
	if p.Done > 0 {
		line += fmt.Sprintf("  %s left", time.Duration(float64(p.Elapsed)*(1/p.Done-1)).Round(time.Second))
	}
	return line
}
