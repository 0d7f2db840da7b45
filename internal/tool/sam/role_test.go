package sam

import (
	"fmt"
	"testing"
)

const withRole = `Resources:
  F:
    Type: AWS::Serverless::Function
    %s
  Q: {Type: AWS::SQS::Queue}
  %s
`

func TestPermissions(t *testing.T) {
	const (
		allow    = `{Statement: [{Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt Q.Arn}]}`
		ownRole  = `Properties: {Role: !GetAtt R.Arn}`
		policies = `Properties: {Policies: [%s]}`
	)
	statement := func(s string) string { return fmt.Sprintf(policies, "{Statement: ["+s+"]}") }
	for _, tc := range []struct{ name, function, other, want string }{
		{"nothing", "", "", "no"},
		{"inline", fmt.Sprintf(policies, allow), "", "yes"},
		{"a lone policy", "Properties: {Policies: AmazonSQSFullAccess}", "", "yes"},
		{"wildcards, any case", statement(`{Effect: Allow, Action: ["SQS:send*"], Resource: "arn:aws:sqs:*:*:?"}`), "", "yes"},
		{"a spelt-out account", statement(`{Effect: Allow, Action: "sqs:*", Resource: "arn:aws:sqs:eu-west-1:111122223333:Q"}`), "", "yes"},
		{"another queue", statement(`{Effect: Allow, Action: "sqs:*", Resource: "arn:aws:sqs:*:*:Q2"}`), "", "no"},
		{"the URL for the ARN", statement(`{Effect: Allow, Action: "sqs:*", Resource: !Ref Q}`), "", "no"},
		{"deny wins", statement(`{Effect: Allow, Action: "*", Resource: "*"}, {Effect: Deny, NotAction: "s3:*", NotResource: x}`), "", "no"},
		{"a condition", statement(`{Effect: Allow, Action: "*", Resource: "*", Condition: {Bool: {a: b}}}`), "", "unknown"},
		{"an imported resource", statement(`{Effect: Allow, Action: "sqs:*", Resource: !ImportValue q}`), "", "unknown"},
		{"an import for another action", statement(`{Effect: Allow, Action: "s3:*", Resource: !ImportValue b}`), "", "no"},
		{"template", fmt.Sprintf(policies, "SQSSendMessagePolicy: {QueueName: !GetAtt Q.QueueName}"), "", "yes"},
		{"unrelated policies", fmt.Sprintf(policies, "AWSLambdaBasicExecutionRole, S3ReadPolicy: {BucketName: b}"), "", "no"},
		{"unknown managed policy", fmt.Sprintf(policies, "Ours"), "", "unknown"},
		{"managed policy here", fmt.Sprintf(policies, "!Ref P"), "P: {Type: AWS::IAM::ManagedPolicy, Properties: {PolicyDocument: " + allow + "}}", "yes"},
		{"role here", ownRole, "R: {Type: AWS::IAM::Role, Properties: {Policies: [{PolicyDocument: " + allow + "}]}}", "yes"},
		{"a role replaces Policies", "Properties: {Role: !GetAtt R.Arn, Policies: AmazonSQSFullAccess}", "R: {Type: AWS::IAM::Role}", "no"},
		{"role elsewhere", `Properties: {Role: "arn:aws:iam::111122223333:role/r"}`, "", "unknown"},
		{"attached to SAM's role", "", "P: {Type: AWS::IAM::Policy, Properties: {Roles: [!Ref FRole], PolicyDocument: " + allow + "}}", "yes"},
		{"embedded connector", "Connectors: {C: {Properties: {Destination: {Id: Q}, Permissions: [Write]}}}", "", "yes"},
		{"connector that reads", "", "C: {Type: AWS::Serverless::Connector, Properties: {Source: {Id: F}, Destination: [{Id: Q}], Permissions: [Read]}}", "no"},
	} {
		tpl, err := Parse("t", fmt.Appendf(nil, withRole, tc.function, tc.other), Options{})
		if err != nil {
			t.Fatalf("%s: %v", tc.name, err)
		}
		got := "no"
		if ok, err := tpl.Functions[0].Permissions.Allows("sqs:SendMessage", tpl.Queues[0].ARN); err != nil {
			got = "unknown"
		} else if ok {
			got = "yes"
		}
		if got != tc.want {
			t.Errorf("%s: %s, want %s", tc.name, got, tc.want)
		}
	}
}
