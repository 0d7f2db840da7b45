package handler

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqskit/sqskit/idempotency"
)

// Start runs fn as a Lambda function, and does not return. It keeps its
// records in the DynamoDB table that $IDEMPOTENCY_TABLE names, and takes the
// rest from the AWS SDK's usual environment, AWS_ENDPOINT_URL included. A bad
// configuration ends the process with a message that names the cause.
func Start[T any](fn func(context.Context, T) error, cfg Config[T]) {
	h, err := fromEnvironment(fn, cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer runtime.KeepAlive(make([]byte, heapFloor))
	lambda.Start(h)
}

func fromEnvironment[T any](fn func(context.Context, T) error, cfg Config[T]) (*Handler, error) {
	table := os.Getenv("IDEMPOTENCY_TABLE")
	if table == "" {
		return nil, errors.New(`handler: IDEMPOTENCY_TABLE is not set; to run this function locally, use "sqskit run"`)
	}
	aws, err := config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(pooledHTTP()))
	if err != nil {
		return nil, fmt.Errorf("handler: load AWS settings: %w", err)
	}
	return New(fn, cfg, sqs.NewFromConfig(aws), idempotency.NewDynamoDB(dynamodb.NewFromConfig(aws), table))
}
