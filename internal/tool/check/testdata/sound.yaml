Transform: AWS::Serverless-2016-10-31
Parameters:
  Unknown: {Type: String}
Resources:
  Orders:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: false
      VisibilityTimeout: 180
      MessageRetentionPeriod: 345600
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DLQ.Arn, maxReceiveCount: 30}
  DLQ:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: false
      MessageRetentionPeriod: 1209600
  Jobs:
    Type: AWS::DynamoDB::Table
    Properties:
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      KeySchema: [{AttributeName: id, KeyType: HASH}]
      TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}
  Ship:
    Type: AWS::Serverless::Function
    Properties:
      Timeout: 30
      ReservedConcurrentExecutions: 5
      LoggingConfig: {LogFormat: JSON, ApplicationLogLevel: INFO}
      Environment:
        Variables:
          IDEMPOTENCY_TABLE: !Ref Jobs
          OTHER: !Ref Unknown
      Policies:
        - SQSPollerPolicy: {QueueName: !GetAtt Orders.QueueName}
        - DynamoDBCrudPolicy: {TableName: !Ref Jobs}
      Events:
        In:
          Type: SQS
          Properties:
            Queue: !GetAtt Orders.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 5}
