package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqskit/sqskit/internal/engine/tuning"
	"github.com/sqskit/sqskit/internal/tool/plan"
	"github.com/sqskit/sqskit/internal/tool/sam"
	"github.com/sqskit/sqskit/retry"
)

// env returns one of the function's variables; its Value is "" if it is not set.
func (c *checker) env(name string) sam.Field[string] {
	if v, ok := c.fn.Env.Value[name]; ok {
		return v
	}
	return sam.Field[string]{Err: c.fn.Env.Err, Pos: c.fn.Env.Pos}
}

// checkOverrides checks the SQSKIT_* variables and applies them to c.policy.
func (c *checker) checkOverrides() Function {
	c.known("the environment of "+c.fn.ID, c.fn.Pos, c.fn.Env.Err)
	o, err := tuning.Read(func(name string) string {
		v := c.fn.Env.Value[name]
		c.known(name+" of "+c.fn.ID+", which is taken to be unset", v.Pos, v.Err)
		return v.Value
	})
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			name, _, _ := strings.Cut(line, "=")
			c.report(overrides, Error, c.env(name).Pos, strings.TrimSpace(line),
				"The function does not start, so every message fails until it reaches the DLQ.", "Correct the variable, or remove it.")
		}
		o = tuning.Overrides{}
	}
	if o.Speedup > 1 {
		c.report(overrides, Error, c.env("SQSKIT_SPEEDUP").Pos, "SQSKIT_SPEEDUP is set, and is for local runs only",
			"Every wait is shortened, so a brief outage uses up a job's attempts.", "Remove the variable.")
	}
	if o.Retention > 0 && o.Retention < plan.MostRetention {
		c.report(overrides, Warning, c.env("SQSKIT_RETENTION").Pos,
			fmt.Sprintf("SQSKIT_RETENTION keeps records for %s, and SQS can keep a message for 14d", plan.Format(o.Retention)),
			"A dead letter or a duplicate can outlive its record, and its finished work then runs again.", "Set it to 336h or more, or remove it.")
	}

	from := func(inEnv, inFlags bool) string {
		switch {
		case inEnv:
			return "environment"
		case inFlags:
			return "flag"
		}
		return "default"
	}
	env, flags := o.Apply(retry.Policy{}), c.policy
	c.policy = o.Apply(flags)
	return Function{
		Name:         c.fn.ID,
		Attempts:     plan.For(c.policy, plan.Trigger{}).Attempts(),
		AttemptsFrom: from(env.MaxAttempts != 0 || len(env.Classes) > 0, flags.MaxAttempts != 0 || len(flags.Classes) > 0),
		BackoffFrom:  from(env.Backoff != nil, flags.Backoff != nil),
	}
}

func (c *checker) checkConcurrency() {
	reserved, what := c.fn.ReservedConcurrency, "the concurrency of "+c.fn.ID
	if !c.known(what, c.fn.Pos, reserved.Err) || reserved.Value == sam.Unreserved {
		return
	}
	const consequence = "Lambda takes batches that it cannot run, and each uses up a receive, so healthy messages can reach the DLQ without running."
	problem := fmt.Sprintf("%s has a reserved concurrency of %d, and ", c.fn.ID, reserved.Value)
	total, users := 0, "its events"
	if c.scheduled { // MaximumConcurrency does not count a tick
		total, users = 1, "its events and a tick of its clock"
	}
	for _, e := range c.fn.Events {
		if !c.known(what, e.Pos, e.MaxConcurrency.Err) {
			return
		}
		if e.MaxConcurrency.Value == 0 {
			c.report(concurrency, Error, reserved.Pos, problem+"its event "+e.ID+" has no maximum", consequence,
				"Remove ReservedConcurrentExecutions, and limit the event with ScalingConfig: {MaximumConcurrency: N} instead.")
			return
		}
		total += e.MaxConcurrency.Value
	}
	if reserved.Value < total {
		c.report(concurrency, Error, reserved.Pos, problem+fmt.Sprintf("%s may use %d", users, total), consequence,
			fmt.Sprintf("Set ReservedConcurrentExecutions: %d, or lower MaximumConcurrency.", total))
	}
}

// checkTable returns the table, or nil if it has reported why it cannot, and its ARN if that is known.
func (c *checker) checkTable() (_ *sam.Table, arn string) {
	name, what := c.env("IDEMPOTENCY_TABLE"), "the table of "+c.fn.ID
	if name.Err == nil && name.Value == "" {
		c.report(table, Warning, name.Pos, c.fn.ID+" has no IDEMPOTENCY_TABLE",
			"handler.Start does not start without it, so every message fails until it reaches the DLQ.",
			"Set it to a table with the partition key id (a string) and TTL on expires_at, unless the code brings its own store.")
		return nil, ""
	}
	const stuck = "No job can be claimed, so every message is deferred until it reaches the DLQ."
	arn, target := name.Value, what
	if name.Err == nil {
		target = "table " + lastPart(name.Value, "/")
		if !strings.HasPrefix(arn, "arn:") {
			arn = c.nearbyARN("dynamodb", "table/"+name.Value)
		}
	}
	c.need(target, arn, stuck, "dynamodb:PutItem", "dynamodb:GetItem")

	if !c.known(what, name.Pos, name.Err) {
		return nil, ""
	}
	t, err := c.table(name.Value)
	if errors.Is(err, errMissing) {
		c.report(table, Error, name.Pos, target+" does not exist", stuck, "Create the table, or correct IDEMPOTENCY_TABLE.")
		return nil, arn
	}
	if !c.known(what, name.Pos, err) {
		return nil, arn
	}
	if c.known("the key of "+t.ID, t.Pos, t.Key.Err) && t.Key.Value != (sam.Key{Hash: sam.Attribute{Name: "id", Type: "S"}}) {
		c.report(table, Error, t.Key.Pos, "the key of "+t.ID+" is not the string id alone", stuck,
			"Use a table with the partition key id, of type S, and no sort key.")
	}
	if c.known("the TTL of "+t.ID, t.Pos, t.TTL.Err) && t.TTL.Value != "expires_at" {
		c.report(ttl, Error, t.TTL.Pos, t.ID+" has no TTL on expires_at",
			"Records are never deleted, so the table and its bill grow without end.",
			"Set TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}, on an AWS::DynamoDB::Table.")
	}
	return t, arn
}

func (c *checker) checkRepairQueue() {
	url, what := c.env("REPAIR_QUEUE_URL"), "the repair queue of "+c.fn.ID
	if c.fn.Env.Err != nil || !c.known(what, url.Pos, url.Err) || url.Value == "" {
		return
	}
	const consequence = "Permanent failures go to the DLQ instead of the repair queue."
	parts := strings.Split(url.Value, "/")
	if len(parts) < 5 {
		c.report(noQueue, Error, url.Pos, "REPAIR_QUEUE_URL of "+c.fn.ID+" is not a queue's URL", consequence, "Set it to the URL, as !Ref gives it.")
		return
	}
	account, name := parts[len(parts)-2], parts[len(parts)-1]
	arn := strings.Split(c.nearbyARN("sqs", name), ":")
	arn[4] = account
	c.need("queue "+name, strings.Join(arn, ":"), consequence, "sqs:SendMessage")
}

func (c *checker) checkLogLevel() {
	level := c.fn.LogLevel
	if c.known("the log level of "+c.fn.ID, c.fn.Pos, level.Err) && slices.Contains([]string{"WARN", "ERROR", "FATAL"}, level.Value) {
		c.report(logLevel, Warning, level.Pos, "the application log level is "+level.Value,
			"Lambda counts the lines that carry metrics as INFO and can drop them, so alarms on those metrics stay silent.",
			"Set ApplicationLogLevel: INFO.")
	}
}

// need reports those of the actions that the function's role may not take on arn.
func (c *checker) need(target, arn, consequence string, actions ...string) {
	var denied []string
	var doubts []error
	for _, action := range actions {
		if ok, err := c.allows(c.fn, action, arn); err != nil {
			doubts = append(doubts, err)
		} else if !ok {
			denied = append(denied, action)
		}
	}
	pos := c.fn.Permissions.Pos
	c.known("the permissions of "+c.fn.ID, pos, doubts...)
	if list := strings.Join(denied, ", "); list != "" {
		c.report(permission, Error, pos, fmt.Sprintf("%s may not call %s on %s", c.fn.ID, list, target), consequence,
			fmt.Sprintf("Allow %s on it in the function's policies or role.", list))
	}
}

// nearbyARN returns the ARN of a resource in the function's own account and region.
func (c *checker) nearbyARN(service, resource string) string {
	parts := append(strings.Split(c.fn.ARN, ":"), make([]string, 5)...)[:5]
	parts[2] = service
	return strings.Join(append(parts, resource), ":")
}
