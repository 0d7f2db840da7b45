package engine

import "runtime"

// growStack makes room for an SDK call while the stack is still shallow. Left to
// itself, the runtime copies it several times, when it is deep.
// docs/performance.md gives what this saves.
//
//go:noinline
func growStack() {
	var frame [40 << 10]byte
	runtime.KeepAlive(&frame)
}
