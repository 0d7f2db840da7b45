package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/sqskit/sqskit/internal/tool/msgfile"
)

var goodPostalCode = regexp.MustCompile(`^\d{5}$`)

// judge compares the orders with the carrier's count of labels. The carrier's
// idempotency key would hide a second call, so repeats must be none as well.
func judge(orders []msgfile.Message, labels map[string]int, repeats, deadLetters int) error {
	var faults []error
	bad := 0
	for _, m := range orders {
		var o struct{ Order, PostalCode string }
		if err := json.Unmarshal([]byte(*m.MessageBody), &o); err != nil {
			return err
		}
		want := 1
		if !goodPostalCode.MatchString(o.PostalCode) {
			want = 0
			bad++
		}
		if labels[o.Order] != want {
			faults = append(faults, fmt.Errorf("order %s has %d labels, not %d", o.Order, labels[o.Order], want))
		}
	}
	if repeats > 0 {
		faults = append(faults, fmt.Errorf("%d calls were for an order that already had its label", repeats))
	}
	if deadLetters != bad {
		faults = append(faults, fmt.Errorf("the DLQ holds %d messages, not the %d bad ones", deadLetters, bad))
	}
	return errors.Join(faults...)
}
