package engine

import "runtime"

// growStack makes room for an SDK call while the stack is still shallow. Left to
// itself, the runtime copies it several times, when it is deep.
// docs/performance.md gives what this saves.
func growStack() { reserve(false) }

// reserve has a large frame, which it need not spend time on filling.
//
//go:noinline
func reserve(fill bool) {
	if fill {
		var frame [40 << 10]byte
		runtime.KeepAlive(&frame)
	}
}
