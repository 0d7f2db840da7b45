package handler

import (
	"cmp"
	"maps"

	"github.com/sqskit/sqskit/internal/engine/breaker"
	"github.com/sqskit/sqskit/retry"
)

// admitted asks the breaker, once, whether the job may call its dependency.
func (d *delivery) admitted() bool {
	if d.queue.breaker == nil {
		return true
	}
	if d.verdict == nil {
		verdict, err := d.queue.breaker.Admit(d.work, d.receives == 1)
		if err != nil {
			d.toolkitError("share the breaker's state", err)
		}
		d.verdict = &verdict
	}
	return d.verdict.Admitted
}

func (d *delivery) deferForBreaker() result {
	if d.verdict.Open {
		return d.deferFor(whyBreaker, d.openEndedWait(longestDeferral))
	}
	return d.deferFor(whyBudget, d.openEndedWait(cmp.Or(d.verdict.Clearing, longestDeferral)))
}

// tellBreaker reports how an attempt ended, where class is empty for success,
// and returns whether the dependency is down.
func (d *delivery) tellBreaker(class retry.Class) (down bool) {
	failed := class == retry.Transient || class == retry.Throttled || class == retry.Timeout || class == retry.Auth
	if d.queue.breaker == nil || !failed && class != "" {
		return false
	}
	var verdict breaker.Verdict
	if d.verdict != nil {
		verdict = *d.verdict
	}
	ctx, cancel := d.aside()
	defer cancel()
	open, err := d.queue.breaker.Report(ctx, d.id, verdict, failed)
	if err != nil {
		d.toolkitError("share the breaker's state", err)
	}
	return open && failed
}

// tune returns the job's policy as it applies: with the operator's overrides
// and, behind a breaker, with auth failures retried.
func (d *delivery) tune(p retry.Policy) retry.Policy { return d.guard(d.overrides.Apply(p)) }

func (d *delivery) guard(p retry.Policy) retry.Policy {
	if auth := p.Classes[retry.Auth]; d.queue.breaker != nil && auth.MaxAttempts == 0 {
		auth.MaxAttempts = cmp.Or(p.MaxAttempts, 10)
		classes := map[retry.Class]retry.Budget{}
		maps.Copy(classes, p.Classes)
		classes[retry.Auth] = auth
		p.Classes = classes
	}
	return p
}
