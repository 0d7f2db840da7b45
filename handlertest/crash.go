package handlertest

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

// CrashEverywhere runs test once as it is, and then once for each point that
// it passed, with the process crashing there: before and after every step,
// compensation and write, and before acknowledging. A failing subtest's name
// tells which crash repeats an effect.
//
// Each run has its own synctest bubble. test must pass opts to [New], with any
// fields changed, and must make its dependencies afresh.
func CrashEverywhere(t *testing.T, test func(t *testing.T, opts Options)) {
	t.Helper()
	// This run is no subtest, so that -run can pick out any one crash.
	survey := &crashPlan{}
	synctest.Test(t, func(t *testing.T) { test(t, Options{crashes: survey}) })
	if len(survey.passed) == 0 {
		t.Fatal("handlertest: no job ran; pass opts to New, and call Drain")
	}
	slices.Sort(survey.passed)
	for _, point := range survey.passed {
		t.Run("crash "+point, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, Options{crashes: &crashPlan{at: point}}) })
		})
	}
}

type crashPlan struct {
	at string

	mu     sync.Mutex
	passed []string
}

// reach notes a point, and reports whether to crash there.
func (p *crashPlan) reach(point string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passed = append(p.passed, point)
	return point == p.at
}
