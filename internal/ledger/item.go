// Package ledger holds only the type behind idempotency.Item. Its import path
// is part of that type's identity, and so of the public API. The write protocol
// is in internal/engine/ledger.
package ledger

import "time"

// An Item is a record as a store keeps it. idempotency.Item describes the fields.
type Item struct {
	ID        string
	Token     string
	Format    int
	State     string
	Trouble   bool
	ExpiresAt time.Time
	Data      []byte
	Shard     string
	Place     string
}
