package journal

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/spool"
)

// Files are named NUMBER.SUFFIX.vVERSION. A snapshot stands for all files with lower numbers.
const (
	version            = 1
	segmentSuffix      = "segment"
	snapshotSuffix     = "snapshot"
	unfinishedSnapshot = "unfinished"
	// bootFile names the run of the machine in which the journal was last opened.
	bootFile = "boot"
)

// Open reads what the last process left in dir. It must come before the first use
// of the spool in spoolDir, whose files from that process it takes over.
func Open(dir, spoolDir string, reserve *datadir.Reserve, log zerolog.Logger) (*Journal, error) {
	j := &Journal{dir: dir, spoolDir: spoolDir, reserve: reserve, log: log, undelivered: map[string]bool{}}
	if err := datadir.MakeDir(dir); err != nil {
		return nil, err
	}
	if err := j.findFiles(); err != nil {
		return nil, err
	}
	var err error
	if j.crashed, err = readState(j.files, nil); err != nil {
		return nil, err
	}
	if j.oldSpools, err = spool.Files(spoolDir); err != nil {
		return nil, err
	}
	j.liveBatches = len(j.crashed.batches)
	for token := range j.crashed.rows {
		j.undelivered[token] = true
	}
	return j, j.checkBoot()
}

func (j *Journal) findFiles() error {
	entries, err := os.ReadDir(j.dir)
	if err != nil {
		return err
	}
	var superseded []string
	for _, entry := range entries {
		var number uint64
		var suffix string
		var found int
		words, path := strings.ReplaceAll(entry.Name(), ".", " "), filepath.Join(j.dir, entry.Name())
		if _, err := fmt.Sscanf(words, "%d %s v%d", &number, &suffix, &found); err != nil {
			continue
		}
		if found > version {
			return fmt.Errorf("%s has version %d, from a newer clickrunner: this one reads version %d",
				path, found, version)
		}
		if suffix == snapshotSuffix {
			superseded, j.files = append(superseded, j.files...), nil
		}
		j.number, j.files = number, append(j.files, path)
	}
	_, err = removeAll(superseded)
	return err
}

// checkBoot notes on the open batches if the machine has restarted, and may have lost their last records.
func (j *Journal) checkBoot() error {
	path, boot := filepath.Join(j.dir, bootFile), bootID()
	if last, _ := os.ReadFile(path); boot != "" && string(last) == boot { // a missing file is another boot
		return nil
	}
	doubt := func(s *state) {
		for _, b := range s.batches {
			b.Header.Unsynced = true
		}
	}
	doubt(j.crashed)
	if len(j.crashed.batches) > 0 {
		if err := j.compact(doubt); err != nil {
			return fmt.Errorf("write to the journal: %w", err)
		}
	}
	if err := datadir.WriteFile(path, strings.NewReader(boot)); err != nil {
		j.log.Error().Err(err).Msg("cannot note the machine's start; after a crash, unfinished writes will be UNKNOWN")
	}
	return nil
}

// Crashed returns the tables that still have batches from before Open.
func (j *Journal) Crashed() []store.Table {
	j.mu.Lock()
	defer j.mu.Unlock()
	tables := map[uint64]store.Table{}
	for _, b := range j.crashed.batches {
		tables[b.table] = j.crashed.tables[b.table]
	}
	return slices.Collect(maps.Values(tables))
}

// IsSettled reports whether every batch from before Open has been removed.
func (j *Journal) IsSettled() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.crashed.batches) == 0
}
