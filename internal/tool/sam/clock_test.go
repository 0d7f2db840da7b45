package sam

import (
	"fmt"
	"slices"
	"testing"
)

func TestClockQueues(t *testing.T) {
	const input = `Input: !Sub '{"sqskit": "clock", "queues": ["${Q.Arn}"]}'`
	event := func(typ, props string) string {
		return fmt.Sprintf("Properties: {Events: {Tick: {Type: %s, Properties: {%s}}}}", typ, props)
	}
	for _, tc := range []struct {
		name, function, other string
		clocks                int
		ticks                 bool
	}{
		{"none", "", "", 0, false},
		{"ScheduleV2", event("ScheduleV2", input), "", 1, true},
		{"Schedule", event("Schedule", input), "", 1, true},
		{"a schedule", "", "S: {Type: AWS::Scheduler::Schedule, Properties: {Target: {Arn: !GetAtt F.Arn, " + input + "}}}", 1, true},
		{"a rule, on an alias", "", "R: {Type: AWS::Events::Rule, Properties: {Targets: [{Arn: x}, {Arn: !Sub '${F.Arn}:live', " + input + "}]}}", 1, true},
		{"two for one queue", event("Schedule", input), "R: {Type: AWS::Events::Rule, Properties: {Targets: [{Arn: !GetAtt F.Arn, " + input + "}]}}", 2, true},
		{"a rule for a queue", "", "R: {Type: AWS::Events::Rule, Properties: {Targets: [{Arn: !GetAtt Q.Arn, " + input + "}]}}", 0, false},
		{"State", event("ScheduleV2", "State: DISABLED, "+input), "", 1, false},
		{"Enabled", event("Schedule", "Enabled: false, "+input), "", 1, false},
		{"another schedule", event("Schedule", `Input: '{"report": "daily"}'`), "", 0, false},
		{"another, unresolved", event("Schedule", `Input: !ImportValue daily`), "", 0, false},
		{"unresolved", event("Schedule", `Input: !Sub '{"sqskit": "clock", "queues": ["${Missing}"]}'`), "", 1, false},
		{"not JSON", event("Schedule", `Input: !Sub '{"sqskit": "clock", "queues": [${Q.Arn}]}'`), "", 1, false},
	} {
		tpl, err := Parse("t", fmt.Appendf(nil, withRole, tc.function, tc.other), Options{})
		if err != nil {
			t.Fatalf("%s: %v", tc.name, err)
		}
		var want []string
		if tc.ticks {
			want = []string{tpl.Queues[0].ARN}
		}
		if f := tpl.Functions[0]; len(f.Clocks) != tc.clocks || !slices.Equal(f.ClockQueues(), want) {
			t.Errorf("%s: %d clocks for %q, want %d for %q", tc.name, len(f.Clocks), f.ClockQueues(), tc.clocks, want)
		}
	}
}
