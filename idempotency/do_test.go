package idempotency_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqskit/sqskit/idempotency"
	"github.com/sqskit/sqskit/retry"
)

var (
	charge  = idempotency.Job{Name: "charge", Key: "7", Payload: []byte(`{"a":1,"b":2}`)}
	errDown = errors.New("down")
)

// counter is a function that returns how often it had run before.
type counter int

func (c *counter) run(context.Context) (int, error) {
	*c++
	return int(*c) - 1, nil
}

func want(t *testing.T, store idempotency.Store, job idempotency.Job, c *counter, result int, wantErr error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if got, err := idempotency.Do(ctx, store, job, c.run); got != result || !errors.Is(err, wantErr) {
		t.Errorf("got %d, %v; want %d, %v", got, err, result, wantErr)
	}
}

func TestDoReturnsTheStoredResultUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, c := &idempotency.Memory{}, new(counter)
		want(t, store, charge, c, 0, nil)
		time.Sleep(30 * 24 * time.Hour)
		want(t, store, idempotency.Job{Name: "charge", Key: "7", Payload: []byte(`{ "b":2, "a":1 }`)}, c, 0, nil)
		want(t, store, idempotency.Job{Name: "charge", Key: "7", Payload: []byte(`{"a":2}`)}, c, 0, idempotency.ErrConflict)
		want(t, store, idempotency.Job{Name: "email", Key: "7"}, c, 1, nil)
		time.Sleep(time.Minute)
		want(t, store, charge, c, 2, nil)
	})
}

func TestDoFreesTheKeyAfterAFailure(t *testing.T) {
	store := &idempotency.Memory{}
	if _, err := idempotency.Do(t.Context(), store, charge, func(context.Context) (int, error) { return 0, errDown }); !errors.Is(err, errDown) {
		t.Errorf("got %v", err)
	}
	func() {
		defer func() {
			if recover() != "boom" {
				t.Error("the panic did not reach the caller")
			}
		}()
		_, _ = idempotency.Do(t.Context(), store, charge, func(context.Context) (int, error) { panic("boom") })
	}()
	want(t, store, charge, new(counter(5)), 5, nil)
}

func TestDoHoldsTheKeyUntilItsLeaseEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, c := &idempotency.Memory{}, new(counter(1))
		late := make(chan int)
		go func() {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			got, _ := idempotency.Do(ctx, store, charge, func(context.Context) (int, error) {
				time.Sleep(time.Minute)
				return 99, nil
			})
			late <- got
		}()
		time.Sleep(11 * time.Second)
		_, err := idempotency.Do(t.Context(), store, charge, c.run)
		if wait := retry.Classify(err).Wait; !errors.Is(err, idempotency.ErrInProgress) || wait != time.Second {
			t.Errorf("got %v with a wait of %v", err, wait)
		}
		want(t, store, charge, c, 0, idempotency.ErrInProgress) // a refused caller released nothing
		time.Sleep(time.Second)
		want(t, store, charge, c, 1, nil)
		<-late
		want(t, store, charge, c, 1, nil) // the former owner did not write
	})
}

// flaky fails the puts that fail picks, counted from 1, after or instead of writing.
type flaky struct {
	idempotency.Memory
	puts  int
	lands bool
	fail  func(n int) bool
}

func (f *flaky) Put(ctx context.Context, item idempotency.Item, replaces string) (idempotency.Item, error) {
	if f.puts++; !f.fail(f.puts) {
		return f.Memory.Put(ctx, item, replaces)
	}
	if f.lands {
		_, _ = f.Memory.Put(ctx, item, replaces)
	}
	return idempotency.Item{}, errDown
}

func TestDoWithAFailingStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lostClaim, c := &flaky{lands: true, fail: func(n int) bool { return n == 1 }}, new(counter(1))
		want(t, lostClaim, charge, c, 0, errDown)
		want(t, lostClaim, charge, c, 1, nil)

		lostCompletion := &flaky{lands: true, fail: func(n int) bool { return n == 2 }}
		want(t, lostCompletion, charge, c, 2, nil)
		want(t, lostCompletion, charge, c, 2, nil)

		want(t, &flaky{fail: func(n int) bool { return n > 1 }}, charge, c, 3, nil)
	})
}

func TestDoNeverRerunsForALargeResult(t *testing.T) {
	store, runs := &idempotency.Memory{}, 0
	large := func(context.Context) (string, error) {
		runs++
		return strings.Repeat("x", 300<<10), nil
	}
	if got, err := idempotency.Do(t.Context(), store, charge, large); err != nil || len(got) != 300<<10 {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	if _, err := idempotency.Do(t.Context(), store, charge, large); retry.Classify(err).Class != retry.Permanent || runs != 1 {
		t.Errorf("got %v after %d runs", err, runs)
	}
}

func TestDoNamesABadField(t *testing.T) {
	for field, job := range map[string]idempotency.Job{
		"Job.Name is empty": {Key: "k"},
		"without #":         {Name: "a#b", Key: "k"},
		"Job.Key":           {Name: "n"},
		"Job.Retention":     {Name: "n", Key: "k", Retention: 30},
	} {
		if _, err := idempotency.Do(t.Context(), &idempotency.Memory{}, job, new(counter).run); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("got %v, want %q in it", err, field)
		}
	}
}

func TestKeyKeepsPartsApart(t *testing.T) {
	seen := map[string][]string{}
	for _, parts := range [][]string{{"a:b"}, {"a", "b"}, {`a\`, "b"}, {`a\:b`}, {"a:", "b"}, {"a", ":b"}, {"ab"}} {
		key := idempotency.Key(parts...)
		if other, ok := seen[key]; ok || key == "" {
			t.Errorf("%q and %q share the key %q", parts, other, key)
		}
		seen[key] = parts
	}
	if key := idempotency.Key("user", "") + idempotency.Key("", "") + idempotency.Key(); key != "" {
		t.Errorf("an empty part gave %q", key)
	}
}

func TestTheFirstCallerGetsWhatADuplicateWould(t *testing.T) {
	type charge struct{ ID, secret string }
	store := &idempotency.Memory{}
	for range 2 {
		got, err := idempotency.Do(t.Context(), store, idempotency.Job{Name: "n", Key: "k"}, func(context.Context) (charge, error) { return charge{"1", "lost"}, nil })
		if got != (charge{ID: "1"}) || err != nil {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestDoNeverReturnsAnEmptiedResult(t *testing.T) {
	type opaque struct{ id string }
	store := &idempotency.Memory{}
	run := func(context.Context) (opaque, error) { return opaque{"1"}, nil }
	if got, err := idempotency.Do(t.Context(), store, charge, run); got.id != "1" || err != nil {
		t.Errorf("the first caller got %+v, %v", got, err)
	}
	if got, err := idempotency.Do(t.Context(), store, charge, run); retry.Classify(err).Class != retry.Permanent {
		t.Errorf("a duplicate got %+v, %v", got, err)
	}
}
