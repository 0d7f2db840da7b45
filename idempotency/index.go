package idempotency

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// An Index is a [Store] that can find parked jobs. A handler on any other store
// parks none. [DynamoDB] and [Memory] are both.
type Index interface {
	// Waiting returns the items of a Shard whose Place sorts after the given
	// one, in the order of their bytes. It returns limit items unless fewer are
	// left. Only ID, Shard and Place need be set, and it may lag behind writes.
	Waiting(ctx context.Context, shard, after string, limit int) ([]Item, error)
}

// The sparse index of parked jobs, and its keys.
const waitingIndex, shardKey, placeKey = "waiting", "wait_shard", "wait_place"

// Waiting implements [Index]. It needs the table's index "waiting", and dynamodb:Query on that.
func (d *DynamoDB) Waiting(ctx context.Context, shard, after string, limit int) ([]Item, error) {
	in := &dynamodb.QueryInput{
		TableName: &d.table, IndexName: new(waitingIndex), Limit: new(int32(limit)),
		KeyConditionExpression: new(shardKey + " = :shard"), ExpressionAttributeValues: attributes{":shard": str(shard)},
	}
	if after != "" { // a key cannot be compared with empty text
		*in.KeyConditionExpression += " AND " + placeKey + " > :after"
		in.ExpressionAttributeValues[":after"] = str(after)
	}
	var items []Item
	for pages := dynamodb.NewQueryPaginator(d.client, in); pages.HasMorePages() && len(items) < limit; {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", d.table, err)
		}
		for _, attrs := range page.Items {
			items = append(items, toItem(attrs))
		}
	}
	return items[:min(len(items), limit)], nil
}
