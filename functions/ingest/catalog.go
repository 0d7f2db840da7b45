package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"
)

type putter interface {
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
}

// A catalog is two tables: the latest rows, and the versions that are complete.
type catalog struct {
	db             putter
	rows, versions string
}

// upsert is safe to repeat, because each put replaces a whole row.
func (c catalog) upsert(ctx context.Context, s snapshot, rows []row) error {
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(8)
	for _, r := range rows {
		puts.Go(func() error {
			item := s.item()
			item["id"] = &types.AttributeValueMemberS{Value: r.ID}
			item["data"] = &types.AttributeValueMemberS{Value: string(r.line)}
			_, err := c.db.PutItem(ctx, &dynamodb.PutItemInput{TableName: &c.rows, Item: item})
			return err
		})
	}
	return puts.Wait()
}

// register is conditional, so a crash just after it adds no second version.
func (c catalog) register(ctx context.Context, s snapshot, rows int) error {
	item := s.item()
	item["row_count"] = &types.AttributeValueMemberN{Value: strconv.Itoa(rows)}
	_, err := c.db.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:           &c.versions,
		Item:                item,
		ConditionExpression: new("attribute_not_exists(dataset)"),
	})
	if _, already := errors.AsType[*types.ConditionalCheckFailedException](err); already {
		return nil
	}
	return err
}

func (s snapshot) item() map[string]types.AttributeValue {
	return map[string]types.AttributeValue{
		"dataset": &types.AttributeValueMemberS{Value: s.Dataset},
		"version": &types.AttributeValueMemberN{Value: strconv.Itoa(s.Version)},
	}
}
