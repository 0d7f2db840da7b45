// Package check finds the settings of a template, or of a deployed function,
// that lose or strand messages.
package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqskit/sqskit/internal/tool/sam"
	"github.com/sqskit/sqskit/retry"
)

// Rule names a kind of finding.
type Rule string

const (
	partialResponses Rule = "partial-responses"
	filter           Rule = "filter"
	disabled         Rule = "disabled"
	noQueue          Rule = "queue"
	noDLQ            Rule = "dlq"
	dlqRetention     Rule = "dlq-retention"
	retention        Rule = "retention"
	visibility       Rule = "visibility"
	receives         Rule = "receives"
	concurrency      Rule = "concurrency"
	permission       Rule = "permission"
	table            Rule = "table"
	ttl              Rule = "ttl"
	clock            Rule = "clock"
	overrides        Rule = "overrides"
	logLevel         Rule = "log-level"
	unresolved       Rule = "unresolved"
)

// Rules returns every rule, in the order in which a function's findings are reported.
func Rules() []Rule {
	return []Rule{
		partialResponses, filter, disabled, noQueue, noDLQ, dlqRetention, retention, visibility,
		receives, concurrency, permission, table, ttl, clock, overrides, logLevel, unresolved,
	}
}

// Severity says how sure the harm is.
type Severity string

// The severities.
const (
	Error   Severity = "error"   // the setting is wrong
	Warning Severity = "warning" // it does harm under load or in an outage, or may be meant
	Unknown Severity = "unknown" // it could not be checked
)

// Finding is one setting at fault, or one that could not be checked.
type Finding struct {
	Rule        Rule     `json:"rule"`
	Severity    Severity `json:"severity"`
	Place       string   `json:"place"`
	Problem     string   `json:"problem"`
	Consequence string   `json:"consequence"`
	Fix         string   `json:"fix"`
}

// Function is a function that was checked, and the policy that was assumed for it.
type Function struct {
	Name     string `json:"name"`
	Attempts int    `json:"attempts"`
	// Each is "environment", "flag" or "default".
	AttemptsFrom string `json:"attemptsFrom"`
	BackoffFrom  string `json:"backoffFrom"`
}

// Report is the result of a check. It passes if it has no findings.
type Report struct {
	Functions []Function `json:"functions"`
	Findings  []Finding  `json:"findings"`
}

// source finds what a function refers to, in a template or in an account.
type source interface {
	queue(arn string) (*sam.Queue, error)
	table(name string) (*sam.Table, error)
	allows(f *sam.Function, action, arn string) (bool, error)
	// clocks returns those that it could read, even with an error.
	clocks(f *sam.Function) ([]*sam.Clock, error)
	// hint says how to get what could not be resolved.
	hint() string
}

// errMissing is a source's answer for what certainly does not exist.
var errMissing = errors.New("does not exist")

// checker checks one function.
type checker struct {
	source
	fn        *sam.Function
	policy    retry.Policy
	scheduled bool // the function has a clock, sound or not
	findings  []Finding
}

// add checks f. policy is what the flags say that its code has.
func (r *Report) add(src source, f *sam.Function, policy retry.Policy) {
	c := &checker{source: src, fn: f, policy: policy}
	r.Functions = append(r.Functions, c.checkOverrides())
	ticking := c.checkClock(c.checkTable())
	for _, e := range f.Events {
		c.checkEvent(e, slices.Contains(ticking, e.QueueARN.Value))
	}
	c.checkConcurrency()
	c.checkRepairQueue()
	c.checkLogLevel()

	order := Rules()
	slices.SortStableFunc(c.findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(order, a.Rule), slices.Index(order, b.Rule))
	})
	for _, finding := range c.findings {
		if !slices.Contains(r.Findings, finding) { // functions share tables and Globals
			r.Findings = append(r.Findings, finding)
		}
	}
}

func (c *checker) report(rule Rule, severity Severity, pos sam.Pos, problem, consequence, fix string) {
	c.findings = append(c.findings, Finding{rule, severity, pos.String(), problem, consequence, fix})
}

// known reports whether all errs are nil. If not, it notes that what was not checked.
func (c *checker) known(what string, pos sam.Pos, errs ...error) bool {
	err := cmp.Or(errs...)
	if err != nil {
		c.findings = append(c.findings, unknown(err, pos, fmt.Sprintf("Not checked: %s.", what), c.hint()))
	}
	return err == nil
}

// unknown makes a finding of err, at its own place if it has one.
func unknown(err error, pos sam.Pos, consequence, fix string) Finding {
	if at, ok := errors.AsType[*sam.Error](err); ok {
		pos = at.Pos
	}
	return Finding{unresolved, Unknown, pos.String(), strings.TrimPrefix(err.Error(), pos.String()+": "), consequence, fix}
}
