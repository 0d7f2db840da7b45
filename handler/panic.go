package handler

import (
	"fmt"
	"runtime/debug"

	"github.com/sqskit/sqskit/retry"
)

type panicError struct {
	value string
	stack []byte
}

func (p *panicError) Error() string { return "panic: " + p.value }

// catch returns a panic in fn as a crash, so that it costs only one message.
func catch(fn func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = retry.Mark(retry.Crash, &panicError{fmt.Sprint(v), debug.Stack()})
		}
	}()
	return fn()
}
