package ops

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
)

// A consumer is a source queue, with what its function's environment names.
type consumer struct{ queue, table, repair string }

// stackConsumers starts from the event source mappings of a stack and its
// nested stacks, because they also lead to aliases and to queues declared elsewhere.
func stackConsumers(ctx context.Context, cfg aws.Config, stack string) ([]consumer, error) {
	var all []consumer
	pages := cloudformation.NewListStackResourcesPaginator(cloudformation.NewFromConfig(cfg), &cloudformation.ListStackResourcesInput{StackName: &stack})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range page.StackResourceSummaries {
			var found []consumer
			switch id, kind := aws.ToString(r.PhysicalResourceId), aws.ToString(r.ResourceType); {
			case id == "" || r.ResourceStatus == types.ResourceStatusDeleteComplete:
			case kind == "AWS::CloudFormation::Stack":
				found, err = stackConsumers(ctx, cfg, id)
			case kind == "AWS::Lambda::EventSourceMapping":
				found, err = mappingConsumers(ctx, lambda.NewFromConfig(cfg), id)
			}
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
	}
	return all, nil
}

// mappingConsumers returns one consumer, or none if the source is not SQS.
func mappingConsumers(ctx context.Context, client *lambda.Client, uuid string) ([]consumer, error) {
	m, err := client.GetEventSourceMapping(ctx, &lambda.GetEventSourceMappingInput{UUID: &uuid})
	if err != nil {
		return nil, err
	}
	c := consumer{queue: aws.ToString(m.EventSourceArn)}
	if source, _ := arn.Parse(c.queue); source.Service != "sqs" { // a Kafka source has no ARN
		return nil, nil
	}
	f, err := client.GetFunctionConfiguration(ctx, &lambda.GetFunctionConfigurationInput{FunctionName: m.FunctionArn})
	if err != nil {
		return nil, err
	}
	if env := f.Environment; env != nil {
		c.table, c.repair = env.Variables["IDEMPOTENCY_TABLE"], env.Variables["REPAIR_QUEUE_URL"]
	}
	return []consumer{c}, nil
}
