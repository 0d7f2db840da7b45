package handlertest_test

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
)

// t stands for the *testing.T that synctest.Test passes.
var t testing.TB = exampleT{}

type exampleT struct{ testing.TB }

func (exampleT) Helper()                  {}
func (exampleT) Context() context.Context { return context.Background() }
func (exampleT) Output() io.Writer        { return io.Discard }

func Example() {
	type Order struct{ ID string }
	shipped := 0
	ship := func(context.Context, Order) error {
		shipped++
		return nil
	}
	config := handler.Config[Order]{Key: func(o Order) string { return o.ID }}

	stack := handlertest.New(t, ship, config, handlertest.Options{
		RepairQueue: true,
		Faults:      handlertest.Faults{Duplicates: 1}, // every message comes twice
	})
	stack.Send(Order{ID: "A-1"})
	stack.SendMessage(handlertest.Message{Body: "null"})
	stack.Drain()

	fmt.Println(stack.Job("A-1").State, "after", shipped, "call")
	fmt.Println(stack.Repairs()[0].Job.Error)
	// Output:
	// succeeded after 1 call
	// the body is null
}
