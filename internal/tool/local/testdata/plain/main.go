// A function that does not use sqskit. Each message's body says what to do.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

func main() {
	if len(os.Args) > 1 { // the child of "hang"
		time.Sleep(time.Hour)
	}
	if os.Getenv("BROKEN") != "" {
		panic("bad configuration")
	}
	lambda.Start(handle)
}

func handle(ctx context.Context, event events.SQSEvent) (response events.SQSEventResponse, err error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return response, err
	}
	for _, r := range event.Records {
		first, failed := r.Attributes["ApproximateReceiveCount"] == "1", false
		switch verb, arg, _ := strings.Cut(r.Body, " "); {
		case verb == "say":
			fmt.Println(os.ExpandEnv(strings.ReplaceAll(arg, "$ID", r.MessageId)))
		case verb == "store":
			_, err = dynamodb.NewFromConfig(cfg).PutItem(ctx, &dynamodb.PutItemInput{
				TableName: aws.String(os.Getenv("TABLE")),
				Item:      map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: arg}},
			})
		case verb == "later":
			failed = true
			_, err = sqs.NewFromConfig(cfg).ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
				QueueUrl: aws.String(os.Getenv("QUEUE")), ReceiptHandle: &r.ReceiptHandle, VisibilityTimeout: 3600,
			})
		case verb == "fail", verb == "flaky" && first:
			failed = true
		case verb == "panic" && first:
			panic("boom")
		case verb == "exit" && first:
			os.Exit(3)
		case verb == "hang" && first:
			child := exec.Command(os.Args[0], "child")
			err = child.Start()
			fmt.Println("pids", os.Getpid(), child.Process.Pid)
			time.Sleep(time.Hour)
		}
		if err != nil {
			return response, err
		}
		if failed {
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: r.MessageId})
		}
	}
	return response, nil
}
