package sam

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Clock is a schedule that invokes a function with sqskit's input,
// {"sqskit": "clock", "queues": [ARN, ...]}.
type Clock struct {
	ID  string // the event's name, or the logical id of the schedule or rule
	Pos Pos

	Queues     Field[[]string] // none if the handler would refuse the input
	Enabled    Field[bool]
	Expression Field[string]        // such as rate(1 minute)
	Window     Field[time.Duration] // how late Scheduler may choose to be

	// NamedAfterID is true of a ScheduleV2 event with neither Name nor OmitName.
	NamedAfterID bool
}

// ClockQueues returns the ARNs that the function's enabled clocks name, each once.
func (f *Function) ClockQueues() []string {
	var arns []string
	for _, c := range f.Clocks {
		for _, arn := range c.Queues.Value {
			if c.Enabled.Value && !slices.Contains(arns, arn) {
				arns = append(arns, arn)
			}
		}
	}
	return arns
}

// ClockInput returns the queues in a schedule's input, and whether the input is
// meant for a clock. One that the handler would not take for a clock's has none.
func ClockInput(input string) (queues []string, meant bool) {
	var event struct {
		Sqskit string
		Queues []string
	}
	if json.Unmarshal([]byte(input), &event) == nil && event.Sqskit == "clock" {
		return event.Queues, true
	}
	return nil, mentionsClock(input)
}

func mentionsClock(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, `sqskit`) && strings.Contains(text, "clock") && strings.Contains(text, "queue")
}

// addClock gives f the schedule with these properties, if its input is a clock's.
// written is the schedule before it was resolved, which shows what an unresolved input is for.
func (f *Function) addClock(c Clock, props, input, written Value) {
	text := textField(input, "")
	queues, meant := ClockInput(text.Value)
	if text.Err != nil {
		source, _ := written.JSON() // only resolving makes errors
		meant = mentionsClock(source)
	}
	if !meant {
		return
	}
	c.Queues = Field[[]string]{queues, text.Err, text.Pos}
	c.Enabled = boolField(props.Get("Enabled"), true)
	if state := props.Get("State"); state.IsSet() {
		c.Enabled = field(state, true, "ENABLED or DISABLED", func(s string) (bool, bool) { return strings.HasPrefix(s, "ENABLED"), true })
	}
	c.Expression = textField(props.Get("ScheduleExpression"), "")
	if schedule := props.Get("Schedule"); schedule.IsSet() {
		c.Expression = textField(schedule, "")
	}
	c.Window = numberField(props.Get("FlexibleTimeWindow", "MaximumWindowInMinutes"), 0, time.Minute)
	f.Clocks = append(f.Clocks, &c)
}

// readScheduleEvent reads one of a SAM function's Schedule and ScheduleV2 events.
func (f *Function) readScheduleEvent(id string, event, written Value) {
	props := event.Get("Properties")
	named := props.Get("Name").IsSet() || boolField(props.Get("OmitName"), false).Value
	c := Clock{ID: id, Pos: event.Pos, NamedAfterID: event.Get("Type").text == "ScheduleV2" && !named}
	f.addClock(c, props, props.Get("Input"), written)
}

// readSchedules gives each schedule and rule that is a resource of its own to its functions.
func (t *Template) readSchedules() {
	for _, res := range t.OfType("AWS::Scheduler::Schedule", "AWS::Events::Rule") {
		for _, target := range slices.Concat(res.Properties.Get("Target").List(), res.Properties.Get("Targets").List()) {
			if f := t.functionNamed(target.Get("Arn").text); f != nil {
				f.addClock(Clock{ID: res.path(), Pos: res.Pos}, res.Properties, target.Get("Input"), res.whole)
			}
		}
	}
}
