package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/sqskit/sqskit/retry"
)

// These limits keep a snapshot within one invocation, and a row within one item.
const (
	maxSnapshot = 16 << 20
	maxRows     = 10_000
	maxRow      = 350 << 10
)

type row struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	line []byte
}

// readRows reads JSON Lines. A broken download may be retried; bad content is permanent.
func readRows(r io.Reader) ([]row, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSnapshot+1))
	if err != nil {
		return nil, err
	}
	rows, err := parseRows(data)
	return rows, retry.Mark(retry.Permanent, err)
}

func parseRows(data []byte) ([]row, error) {
	if len(data) > maxSnapshot {
		return nil, fmt.Errorf("the snapshot is over %d MiB", maxSnapshot>>20)
	}
	var rows []row
	seen := map[string]int{}
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		number++
		r := row{line: bytes.TrimSpace(line)}
		if len(r.line) == 0 {
			continue
		}
		switch err := json.Unmarshal(r.line, &r); {
		case !utf8.Valid(r.line):
			return nil, fmt.Errorf("line %d: it is not UTF-8", number)
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", number, err)
		case r.ID == "" || r.Name == "":
			return nil, fmt.Errorf(`line %d: "id" and "name" are required`, number)
		case seen[r.ID] > 0:
			return nil, fmt.Errorf("line %d: it repeats the id of line %d", number, seen[r.ID])
		case len(r.line) > maxRow:
			return nil, fmt.Errorf("line %d: it is over %d KiB", number, maxRow>>10)
		case len(rows) == maxRows:
			return nil, fmt.Errorf("the snapshot has over %d rows", maxRows)
		}
		seen[r.ID], rows = number, append(rows, r)
	}
	if len(rows) == 0 {
		return nil, errors.New("the snapshot has no rows")
	}
	return rows, nil
}
