package attempt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sqskit/sqskit/internal/engine/gate"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// A Compensation undoes a step.
type Compensation struct {
	Policy *retry.Policy
	Gate   record.Gate
	Health gate.Check
	// Run gets the step's result as it is stored.
	Run func(context.Context, json.RawMessage) error
}

// A compensation is one whose step has finished.
type compensation struct {
	step Step // with the compensation's own policy and gate
	run  func(context.Context) error
}

// offer keeps a finished step's compensation for later in this delivery. It
// needs the run's lock.
func (w *Work) offer(step Step, result json.RawMessage) {
	c := step.Compensate
	if c == nil {
		return
	}
	if w.undo == nil {
		w.undo = map[string]compensation{}
	}
	w.undo[record.StepName(step.Name)] = compensation{
		step: Step{Name: step.Name, Policy: c.Policy, Gate: c.Gate, Health: c.Health},
		run:  func(ctx context.Context) error { return c.Run(ctx, result) },
	}
}

// canUndoAll reports whether every compensation that is owed has been met. It needs the lock.
func (r *run) canUndoAll() bool {
	return !slices.ContainsFunc(r.record.Owed(), func(name string) bool { return r.work.undo[name].run == nil })
}

// compensate undoes the steps that are owed, last first, and stops at a
// failure so that the order holds. Compensations that this delivery has not
// met are found by replaying the function on its saved results.
func (r *run) compensate(ctx context.Context) error {
	var owed []string
	var replay bool
	if err := r.change(func(rec *record.Record) { owed, replay = rec.Owed(), !r.canUndoAll() }); err != nil {
		return err
	}
	var replayErr error
	if replay {
		replayErr = Catch(func() error { return r.work.Call(ctx) })
	}

	for i, name := range owed {
		var c compensation
		var generation int
		if err := r.change(func(rec *record.Record) {
			c, generation = r.work.undo[name], rec.Step(name).Generation
			r.current, r.fatal, r.waiting = name, nil, nil // what ended the job must not stop its compensation
		}); err != nil {
			return err
		}
		if c.run == nil {
			return unreached(replayErr)
		}
		if err := r.undo(ctx, c, generation, i == len(owed)-1); err != nil {
			return err
		}
	}
	return nil
}

// undo runs one compensation, and saves that before the gate and the observer hear of it.
func (r *run) undo(ctx context.Context, c compensation, generation int, last bool) error {
	name := c.step.Name
	pass, stopped := r.enterGate(ctx, c.step)
	if stopped != nil {
		return stopped
	}
	ctx, observed := scope{run: r, step: name, generation: generation, policy: c.step.Policy}.enter(ctx)
	ran, err := r.call(ctx, "compensating step "+name, c.run)
	f := r.classify(ctx, err)
	defer observed(r.result(f, err))
	if err != nil && f.Class != retry.Skip {
		failure := c.step.fail(err)
		failure.judgment = r.reportFailure(ctx, pass, f, ran)
		return failure
	}

	defer r.work.Report(pass, retry.Failure{})
	if err := r.change(func(rec *record.Record) { rec.UndoStep(name) }); err != nil {
		return err
	}
	if last && pass == nil && r.work.Observer == nil { // nothing comes between it and the attempt's own write
		return nil
	}
	return r.save()
}

// unreached explains a compensation that the replay did not find. Code between
// steps may have failed in passing, so its error keeps its class.
func unreached(replayErr error) error {
	const problem = "replaying the function did not reach its compensation"
	if replayErr == nil || errors.Is(replayErr, errReplay) {
		return retry.Mark(retry.Permanent, errors.New(problem))
	}
	return fmt.Errorf("%s: %w", problem, replayErr)
}
