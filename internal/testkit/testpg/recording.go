package testpg

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Mode says where a Recording gets its answers.
type Mode uint8

const (
	// Replay reads them from the file, and needs no PostgreSQL.
	Replay Mode = iota
	// Verify asks PostgreSQL, and fails the test if the file says otherwise.
	Verify
	// Update asks PostgreSQL, and writes the file.
	Update
)

const howToUpdate = "run the tests with -tags clients and -update"

// Recording is a file of PostgreSQL's answers to one test's questions, a line for each.
type Recording struct {
	t    testing.TB
	mode Mode
	// stored has the file's answers to each question, in the order they were given.
	stored map[string][][]byte
	asked  bytes.Buffer
}

// OpenRecording checks or writes the file when the test ends, if mode says so.
func OpenRecording(t testing.TB, path string, mode Mode) *Recording {
	r := &Recording{t: t, mode: mode, stored: map[string][][]byte{}}
	file, err := os.ReadFile(filepath.Clean(path))
	if err != nil && mode != Update {
		t.Fatalf("%v; %s", err, howToUpdate)
	}
	for line := range bytes.Lines(file) {
		question, answer, _ := bytes.Cut(line, []byte("\t"))
		r.stored[string(question)] = append(r.stored[string(question)], answer)
	}
	t.Cleanup(func() {
		if mode == Verify && !bytes.Equal(file, r.asked.Bytes()) {
			t.Errorf("%s is not what PostgreSQL answers; %s", path, howToUpdate)
		} else if mode == Update {
			r.check(os.WriteFile(path, r.asked.Bytes(), 0o644))
		}
	})
	return r
}

// Answer returns PostgreSQL's answer to a question of one line without tabs.
// It calls ask unless the recording is replayed.
func Answer[A any](r *Recording, question string, ask func() A) (answer A) {
	r.t.Helper()
	if r.mode != Replay {
		answer = ask()
		r.asked.WriteString(question + "\t")
		encoder := json.NewEncoder(&r.asked)
		encoder.SetEscapeHTML(false)
		r.check(encoder.Encode(answer))
		return answer
	}
	if len(r.stored[question]) == 0 {
		r.t.Fatalf("no answer is recorded for %s; %s", question, howToUpdate)
	}
	r.check(json.Unmarshal(r.stored[question][0], &answer))
	r.stored[question] = r.stored[question][1:]
	return answer
}

func (r *Recording) check(err error) {
	if err != nil {
		r.t.Fatal(err)
	}
}
