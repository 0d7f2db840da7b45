package gate

import (
	"cmp"
	"time"
)

// MaxConcurrency bounds a declared concurrency, since every slot is in one item.
const MaxConcurrency = 200

// callTime is the mean time for which a slot is held.
func (s State) callTime() time.Duration { return cmp.Or(s.CallTime, time.Second) }

// takeSlot leases a slot until end, if one is free. The call may have it
// already, from a write whose reply was lost.
func (s *State) takeSlot(id string, end time.Time) bool {
	if _, held := s.Slots[id]; !held && len(s.Slots) >= s.limit().Concurrency {
		return false
	}
	if s.Slots == nil {
		s.Slots = map[string]time.Time{}
	}
	s.Slots[id] = end.UTC()
	return true
}

// freeSlot ends a lease. held is zero if no call was made.
func (s *State) freeSlot(id string, held time.Duration) bool {
	_, leased := s.Slots[id]
	delete(s.Slots, id)
	if held > 0 {
		s.CallTime = max((7*cmp.Or(s.CallTime, held)+held)/8, 10*time.Millisecond)
	}
	return leased
}

// slotHold returns how long a call may look for a slot inside the invocation,
// and the time between looks. Nothing tells it when one is freed.
func (s State) slotHold(fresh bool) (hold, every time.Duration) {
	every = clamp(s.callTime()/8, 25*time.Millisecond, time.Second)
	if fresh {
		return min(s.callTime(), shortestHold), every
	}
	return clamp(s.callTime(), shortestHold, longestPermitHold), every
}
