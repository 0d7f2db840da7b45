package handler

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/engine/tuning"
	"github.com/sqskit/sqskit/retry"
)

const (
	defaultConcurrency = 32
	// mostConcurrency leaves each job four of Lambda's 1,024 file descriptors.
	mostConcurrency = 250
)

// Config adjusts a handler of messages of type T. The zero value works. Its
// functions may be called concurrently. SQSKIT_* environment variables
// override its numbers; docs/configuration.md lists them.
type Config[T any] struct {
	// Name scopes the keys. Default: the source queue's name. Changing it
	// forgets every job.
	Name string
	// Key identifies the job, and may be of any length. An empty key is a
	// permanent failure. A recurring job's key needs its date. Default: the SNS
	// or SQS message id, which cannot recognize a message that was sent twice
	// or redriven, and so cannot be used with steps.
	Key func(T) string
	// Fingerprint returns what must be equal in two messages with one key. If
	// it differs, the later one is dead as a conflict. Default: the whole body,
	// apart from JSON's key order and spacing.
	Fingerprint func(T) string

	// Decode replaces the default, which gives a string or []byte the body's
	// text and decodes JSON into anything else. Envelopes are already off. Its
	// error is permanent unless marked [retry.Skip]. Either way, T's
	// "Validate() error" method is then called, if it has one.
	Decode func(body []byte) (T, error)
	// EventBridge decodes the event's detail instead of the whole event.
	EventBridge bool

	// Retry is the policy for failures.
	Retry retry.Policy
	// RetryFor, if set, chooses each message's policy in place of Retry.
	RetryFor func(T) retry.Policy
	// Classify returns the class of an unmarked error, or "" to have it detected.
	Classify func(error) retry.Class
	// Breaker, if set, holds jobs back while the dependency is down.
	Breaker *Breaker

	// Timeout limits one attempt, through its context. Default: whatever the
	// invocation has left.
	Timeout time.Duration
	// Concurrency limits the jobs that one invocation runs at once. Default 32, at most 250.
	Concurrency int
	// Retention is how long a finished job stops duplicates. Default 30 days.
	Retention time.Duration

	// StopGroup makes the messages behind a dead one in its FIFO group dead too,
	// without running them, until it succeeds or is forgotten. It costs one
	// read for each group in a batch. By default they run.
	StopGroup bool
	// RepairQueue is the URL of a queue for permanent failures, which then stay
	// out of the dead-letter queue. Default: $REPAIR_QUEUE_URL, or none.
	RepairQueue string

	// Redact rewrites error text before it is stored, logged or observed.
	Redact func(string) string
	// Logger gets one line for each delivery. Default: [lambdacontext.NewLogger].
	Logger *slog.Logger
	// Metrics gets CloudWatch embedded metrics. Default [os.Stdout]; [io.Discard] turns them off.
	Metrics io.Writer
	// Observer is called around each attempt, step and compensation.
	Observer Observer
}

// A Breaker defers jobs while their dependency is down, spending no attempts,
// and lets one through now and then as a probe. When calls fail often, and
// after an outage, it also limits the rate of retries to a little over normal
// traffic. All of a handler's Lambda environments share its state.
//
// Transient, throttled, timeout and auth failures count against the
// dependency. With a Breaker, auth failures are retried, so that a bad
// credential opens it rather than killing job after job.
type Breaker struct {
	// Failures is how many different jobs must fail in a row, in one
	// environment, to open it. Default 5.
	Failures int
	// Cooldown is the time between probes. Default 10 s.
	Cooldown time.Duration
}

// settings is the part of a Config that does not depend on T, with overrides
// and defaults in place.
type settings struct {
	name        string
	keyed       bool
	classify    func(error) retry.Class
	breaker     *Breaker
	timeout     time.Duration
	concurrency int
	retention   time.Duration
	stopGroup   bool
	repairQueue string
	redact      func(string) string
	logger      *slog.Logger
	metrics     io.Writer
	observer    Observer
	overrides   tuning.Overrides
	speedup     time.Duration
}

func (c Config[T]) settings() (settings, error) {
	env, err := tuning.Read(os.Getenv)
	if err != nil {
		return settings{}, err
	}
	s := settings{
		name:        c.Name,
		keyed:       c.Key != nil,
		classify:    c.Classify,
		timeout:     cmp.Or(env.Timeout, c.Timeout),
		concurrency: cmp.Or(env.Concurrency, c.Concurrency, defaultConcurrency),
		retention:   cmp.Or(env.Retention, c.Retention, record.DefaultRetention),
		stopGroup:   c.StopGroup,
		repairQueue: cmp.Or(c.RepairQueue, os.Getenv("REPAIR_QUEUE_URL")),
		redact:      c.Redact,
		logger:      c.Logger,
		metrics:     c.Metrics,
		observer:    c.Observer,
		overrides:   env,
		speedup:     time.Duration(cmp.Or(env.Speedup, 1)),
	}
	if s.logger == nil {
		s.logger = lambdacontext.NewLogger()
	}
	if s.metrics == nil {
		s.metrics = os.Stdout
	}
	if c.Breaker != nil {
		s.breaker = &Breaker{Failures: cmp.Or(c.Breaker.Failures, 5), Cooldown: cmp.Or(c.Breaker.Cooldown, 10*time.Second)}
	}
	if err := c.Retry.Validate(); err != nil {
		return s, fmt.Errorf("Config.Retry.%w", err)
	}
	return s, s.validate()
}

func (s settings) validate() error {
	if err := record.CheckName(s.name); err != nil {
		return fmt.Errorf("Config.Name %w", err)
	}
	switch repair, err := url.Parse(s.repairQueue); {
	case s.timeout != 0 && s.timeout < time.Millisecond:
		return fmt.Errorf("Config.Timeout is %v; write it with a unit, like 30 * time.Second", s.timeout)
	case s.concurrency < 1 || s.concurrency > mostConcurrency:
		return fmt.Errorf("Config.Concurrency or SQSKIT_CONCURRENCY is %d; use 1 to %d", s.concurrency, mostConcurrency)
	case s.retention < time.Second:
		return fmt.Errorf("Config.Retention is %v; the least is 1s", s.retention)
	case s.repairQueue != "" && (err != nil || repair.Host == ""):
		return fmt.Errorf("Config.RepairQueue or REPAIR_QUEUE_URL is %q, which is not a queue's URL", s.repairQueue)
	case s.breaker != nil && s.breaker.Failures < 0:
		return errors.New("Config.Breaker.Failures is negative")
	case s.breaker != nil && s.breaker.Cooldown < time.Second:
		return fmt.Errorf("Config.Breaker.Cooldown is %v; the least is 1s", s.breaker.Cooldown)
	}
	return nil
}
