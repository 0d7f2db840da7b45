package local

import (
	"os"
	"strings"
	"testing"

	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/internal/engine/gate"
)

func TestClock(t *testing.T) {
	t.Parallel()
	binary, err := Build(t.Context(), "testdata/parking", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	parking := func(t *testing.T, silent string, manual bool) *run {
		t.Parallel()
		return start(t, "Parking", Config{
			Template: "testdata/parking/template.yaml", Command: []string{binary}, Speedup: 600, ManualClock: manual,
			Env: map[string]string{"SEEN": t.TempDir(), "SILENT": silent},
		})
	}
	const good, bad = `{"customer":"good"}`, `{"customer":"bad"}`

	t.Run("a wake is the message that was parked", func(t *testing.T) {
		r := parking(t, "", false)
		r.send(good, bad, good)
		r.drain("next in 30m0s  postponed", "the clock woke", "3 messages: 1 succeeded, 1 duplicate, 1 dead\n", "2 parked and woken")
		_, err := r.Redrive(t.Context())
		r.ok(err)
		r.drain("1 message: 0 succeeded, 0 duplicates, 1 dead\n")
	})

	t.Run("also if the function logs nothing", func(t *testing.T) {
		r := parking(t, "1", false)
		r.send(good, bad)
		r.drain("2 messages: 1 succeeded, 0 duplicates, 1 dead\n", "2 parked and woken")
	})

	t.Run("a pause ends the run", func(t *testing.T) {
		r := parking(t, "", false)
		table := idempotency.NewDynamoDB(r.DynamoDB, r.Table)
		r.ok(gate.Pause(t.Context(), table, "door", "bad"))
		r.send(good, bad)
		r.drain("at gate door for bad  paused", "gate door for bad is paused", "2 messages: 1 succeeded, 0 duplicates, 0 dead, 1 still parked\n")
		r.ok(gate.Resume(t.Context(), table, "door", "bad"))
		r.drain("1 message: 0 succeeded, 0 duplicates, 1 dead\n")
	})

	t.Run("a manual tick outlives its process", func(t *testing.T) {
		r := parking(t, "", true)
		killed, err := os.FindProcess(r.ClockPID())
		r.ok(err)
		r.ok(killed.Kill())
		r.waitUntil(func() bool { return r.ClockPID() == 0 })
		r.ok(r.Tick(t.Context()))
		r.send(good)
		r.waitUntil(func() bool {
			r.ok(r.Tick(t.Context()))
			return strings.Contains(r.printed(), "the clock woke 1 job")
		})
		r.drain("1 succeeded", "1 parked and woken")
	})
}
