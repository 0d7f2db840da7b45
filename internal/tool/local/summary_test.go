package local

import (
	"errors"
	"slices"
	"testing"
)

func TestCrashedBatchKeepsEarlierOutcomes(t *testing.T) {
	var run tally
	run.add(Job{MessageID: "1", Key: "a", Outcome: succeeded, Attempt: 1})
	run.add(Job{MessageID: "2", Key: "b", Outcome: dead, Reason: "rejected", Attempt: 1})
	run.add(run.infer("2", true, errors.New("crashed")))
	run.add(Job{MessageID: "1", Key: "a", Outcome: duplicate})
	run.settle("1", true)
	run.expect("3")

	if s := run.summarise(false); s.Pending != 1 {
		t.Errorf("%d pending, want the message that was never delivered", s.Pending)
	}
	want := []Failure{{MessageID: "3", Reason: "out_of_receives"}, {MessageID: "2", Key: "b", Reason: "rejected"}}
	if s := run.summarise(true); s.Succeeded != 1 || s.Duplicates != 0 || !slices.Equal(s.Dead, want) {
		t.Errorf("got %+v", s)
	}
}

func TestAJobThatItsCopyFinishedWasRetried(t *testing.T) {
	var run tally
	run.add(Job{MessageID: "1", Key: "a", Outcome: "retrying", Attempt: 1})
	run.add(Job{MessageID: "2", Key: "a", Outcome: succeeded, Attempt: 2})
	run.add(Job{MessageID: "1", Key: "a", Outcome: duplicate})
	if s := run.summarise(true); s.Retried != 1 {
		t.Errorf("got %+v", s)
	}
}
