package idempotency_test

import (
	"context"
	"fmt"

	"github.com/sqskit/sqskit/idempotency"
)

func ExampleDo() {
	store := &idempotency.Memory{} // in Lambda, idempotency.NewDynamoDB(client, table)
	job := idempotency.Job{Name: "charge", Key: "order-7"}

	for range 2 {
		receipt, err := idempotency.Do(context.Background(), store, job, func(context.Context) (string, error) {
			fmt.Println("charging the card")
			return "receipt-1", nil
		})
		fmt.Println(receipt, err)
	}
	// Output:
	// charging the card
	// receipt-1 <nil>
	// receipt-1 <nil>
}

func ExampleKey() {
	fmt.Printf("%q\n", idempotency.Key("invoice", "acct-42", "2026-12"))
	fmt.Printf("%q\n", idempotency.Key("invoice", "", "2026-12"))
	// Output:
	// "invoice:acct-42:2026-12"
	// ""
}
