package graph

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func epoch() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC) }

// backfill makes n jobs, of which the first half has run, four at a time.
func backfill(n int, name func(i int) string, needs func(id uint64) []uint64) []Job {
	jobs := make([]Job, n)
	for i := range jobs {
		id := uint64(i + 1)
		jobs[i] = Job{ID: id, Name: name(i), Dependencies: needs(id), PoolID: 3, Pool: "default.r", Scheduled: epoch()}
		if i <= n/2 {
			jobs[i].Stage, jobs[i].Enqueued, jobs[i].Started = Executing,
				epoch(), epoch().Add(time.Duration(i/4)*time.Second)
		}
		if i < n/2 {
			jobs[i].Stage, jobs[i].Finished = OK, jobs[i].Started.Add(time.Second)
		}
	}
	return jobs
}

func numbered(i int) string     { return fmt.Sprint("part ", i) }
func alone(uint64) []uint64     { return nil }
func chain(id uint64) []uint64  { return []uint64{id - 1} }
func fanOut(id uint64) []uint64 { return []uint64{min(id-1, 1)} }

func titles(nodes []*node) string {
	var all []string
	for _, n := range nodes {
		title, _ := n.labels()
		all = append(all, fmt.Sprint(title, " ", n.look().name, " @", n.column))
	}
	return strings.Join(all, ", ")
}

func TestThousandsOfJobsBecomeAFewNodes(t *testing.T) {
	failing := backfill(5000, numbered, chain)
	failing[100].Stage = Failed
	for name, c := range map[string]struct {
		jobs []Job
		want string
	}{
		"few": {backfill(2, numbered, chain), "part 0 OK @0, part 1 executing @1"},
		"independent": {
			backfill(5000, numbered, alone), "2500 × part * OK @0, part 2500 executing @0, 2499 × part * blocked @0",
		},
		"chain": {
			backfill(5000, numbered, chain), "2500 × part * OK @0, part 2500 executing @1, 2499 × part * blocked @2",
		},
		"fan": {
			backfill(5000, numbered, fanOut),
			"part 0 OK @0, 2499 × part * OK @1, part 2500 executing @1, 2499 × part * blocked @1",
		},
		"a failure": {
			failing, "2499 × part * OK @0, part 100 FAILED @1, part 2500 executing @1, 2499 × part * blocked @2",
		},
		"unlike names": {backfill(400, func(i int) string { return strings.Repeat("x", i%200) }, alone),
			"200 jobs OK @0,  executing @0, 199 jobs blocked @0"},
	} {
		if got := titles(group(c.jobs, 100)); got != c.want {
			t.Errorf("%s: %s\nwant %s", name, got, c.want)
		}
	}
}

func randomJobs(seed uint64, n int) []Job {
	random := rand.New(rand.NewPCG(seed, 3))
	jobs := backfill(n, numbered, func(id uint64) []uint64 {
		return []uint64{random.Uint64N(id), random.Uint64N(id)}[:random.IntN(3)]
	})
	for i := range jobs {
		jobs[i].PoolID, jobs[i].Stage = random.Uint64N(5), Stage(random.IntN(int(stageCount)))
	}
	random.Shuffle(n, func(a, b int) { jobs[a], jobs[b] = jobs[b], jobs[a] })
	return jobs
}

func TestEveryJobIsDrawnOnceAndNoNodesOverlap(t *testing.T) {
	for seed := range uint64(30) {
		n := []int{0, 1, 30, 100, 1000}[seed%5]
		l := place(group(randomJobs(seed, n), 100), minWidth)
		drawn := 0
		for i, a := range l.spots {
			drawn += len(a.node.jobs)
			if a.x < 0 || a.x+a.width > l.width+0.01 || a.y < nodeHeight/2-0.01 || a.y > l.height-nodeHeight/2+0.01 {
				t.Errorf("seed %d: a node lies outside the picture", seed)
			}
			for _, b := range l.spots[:i] {
				if a.x < b.x+b.width && b.x < a.x+a.width && max(a.y-b.y, b.y-a.y) < nodeHeight {
					t.Errorf("seed %d: nodes overlap", seed)
				}
			}
		}
		if drawn != n || len(l.spots) > 100 {
			t.Errorf("seed %d: %d of %d jobs in %d nodes", seed, drawn, n, len(l.spots))
		}
	}
}

// parse returns the text in an SVG, and how often each class occurs.
func parse(t *testing.T, write func(io.Writer) error) (texts []string, classes map[string]int) {
	t.Helper()
	var svg bytes.Buffer
	if err := write(&svg); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(svg.String(), "NaN") || strings.Contains(svg.String(), "%!") {
		t.Errorf("malformed number in %s", &svg)
	}
	classes = map[string]int{}
	for decoder := xml.NewDecoder(&svg); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return texts, classes
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.CharData:
			texts = append(texts, string(token))
		case xml.StartElement:
			for _, attribute := range token.Attr {
				if attribute.Name.Local == "class" {
					classes[attribute.Value]++
				}
			}
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const name = `</text><b x="1">&amp; \"`
	jobs := backfill(3, func(int) string { return name }, chain)
	jobs[0].Exception = "bad \x00\xff byte"
	p := Picture{Title: name, Jobs: jobs}
	texts, classes := parse(t, p.WriteSVG)
	if !slices.Contains(texts, name) || classes["node"] != 3 || classes["edge"] != 2+1 {
		t.Errorf("texts %q, classes %v", texts, classes)
	}
	var dot strings.Builder
	if err := p.WriteDOT(&dot); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`n1 [label="</text><b x=\"1\">&amp;amp; \\\"\nexecuting · default.r"`, "n2 -> n1;", "cluster_legend",
	} {
		if !strings.Contains(dot.String(), want) {
			t.Errorf("no %s in\n%s", want, &dot)
		}
	}
}

func TestTimeline(t *testing.T) {
	for _, c := range []struct {
		jobs, rows int
		text       string
	}{{0, 0, "running"}, {16, 16, "up to 4"}, {16, 16, "part 15"}, {5000, 200, "of 5000"}, {5000, 200, "10m"}} {
		p := Picture{Jobs: backfill(c.jobs, numbered, alone), MaxNodes: 100}
		now := epoch().Add(time.Duration(c.jobs/8+1) * time.Second)
		texts, classes := parse(t, func(w io.Writer) error { return p.WriteTimeline(w, now) })
		if classes["job"] != c.rows || !slices.Contains(texts, c.text) {
			t.Errorf("%d jobs: %d rows, or no %q", c.jobs, classes["job"], c.text)
		}
	}
}
