package main

import (
	"errors"
	"io"
	"os"
)

// writeOutput writes a file that the user has named.
func writeOutput(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// checkOutput finds out before a long run whether its result can be written.
// It leaves an earlier result as it is.
func checkOutput(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, os.ErrNotExist) {
		if file, err = os.Create(path); err == nil {
			defer os.Remove(path)
		}
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
