package check

import (
	"errors"
	"fmt"

	"github.com/sqskit/sqskit/internal/tool/sam"
	"github.com/sqskit/sqskit/retry"
)

// Template checks each function of t that consumes SQS. It assumes policy for
// whatever a function's SQSKIT_* variables do not set.
func Template(t *sam.Template, policy retry.Policy) (Report, error) {
	report, src := Report{Functions: []Function{}, Findings: []Finding{}}, template{t}
	for _, f := range t.Functions {
		if len(f.Events) > 0 {
			report.add(src, f, policy)
		}
	}
	for _, err := range t.Unread {
		report.Findings = append(report.Findings, unknown(err, sam.Pos{}, "What it adds or leaves out was not checked.", src.hint()))
	}
	if len(report.Functions)+len(report.Findings) == 0 {
		return report, errors.New("no function in the template has an SQS event, so there is nothing to check")
	}
	return report, nil
}

type template struct{ *sam.Template }

func (t template) queue(arn string) (*sam.Queue, error) {
	if q := t.Queue(arn); q != nil {
		return q, nil
	}
	return nil, fmt.Errorf("queue %s is not in this template", arn)
}

func (t template) table(name string) (*sam.Table, error) {
	if tb := t.Table(name); tb != nil && (tb.Name == name || tb.ARN == name) {
		return tb, nil
	}
	return nil, fmt.Errorf("table %s is not in this template", name)
}

func (template) allows(f *sam.Function, action, arn string) (bool, error) {
	return f.Permissions.Allows(action, arn)
}

func (template) clocks(f *sam.Function) ([]*sam.Clock, error) { return f.Clocks, nil }

func (template) hint() string {
	return "Give any missing value with --parameter NAME=VALUE, or check the deployed function with --function NAME."
}
