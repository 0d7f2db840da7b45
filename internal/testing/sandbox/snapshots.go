package sandbox

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

// Snapshots serves version n of any dataset as 2+n rows of JSON Lines. The
// first word of a dataset's name can ask for a fault:
//
//	flaky-…   the first download of each version answers 503
//	broken-…  version 2 has a row without a name, until [Snapshots.Mend]
type Snapshots struct {
	mu        sync.Mutex
	downloads map[string]int
	mended    bool
}

// Mend repairs the broken snapshots.
func (s *Snapshots) Mend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mended = true
}

func (s *Snapshots) serve(w http.ResponseWriter, r *http.Request) {
	version, err := strconv.Atoi(strings.TrimSuffix(r.PathValue("file"), ".jsonl"))
	if err != nil || version > 1000 {
		http.NotFound(w, r)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.downloads == nil {
		s.downloads = map[string]int{}
	}
	s.downloads[r.URL.Path]++
	f := fault(r.PathValue("dataset"))
	if f == "flaky" && s.downloads[r.URL.Path] == 1 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	for i := range 2 + version {
		fmt.Fprintf(w, `{"id":"r%d","name":"row %[1]d of version %d"}`+"\n", i+1, version)
	}
	if f == "broken" && version == 2 && !s.mended {
		fmt.Fprintln(w, `{"id":"nameless"}`)
	}
}
