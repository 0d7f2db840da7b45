AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Sends a receipt for each order on a queue

Resources:
  OrdersFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      CodeUri: functions/orders
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [arm64]
      MemorySize: 128
      Timeout: 30
      LoggingConfig:
        LogFormat: JSON
      Environment:
        Variables:
          IDEMPOTENCY_TABLE: !Ref JobsTable
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt JobsTable.Arn
            - Effect: Allow
              Action: [sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
              Resource: !GetAtt OrdersQueue.Arn
      Events:
        Orders:
          Type: SQS
          Properties:
            Queue: !GetAtt OrdersQueue.Arn
            BatchSize: 10
            # Without this, Lambda deletes the messages that failed.
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: 10

  # "sqskit plan" gives these numbers for another policy or timeout.
  OrdersQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180
      MessageRetentionPeriod: 345600 # 4 days
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt OrdersDLQ.Arn
        maxReceiveCount: 30

  OrdersDLQ:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600 # 14 days

  JobsTable:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: id, AttributeType: S }
        - { AttributeName: trouble, AttributeType: S }
      KeySchema:
        - { AttributeName: id, KeyType: HASH }
      # Only jobs in trouble are in this index, which "sqskit jobs" lists.
      GlobalSecondaryIndexes:
        - IndexName: trouble
          KeySchema:
            - { AttributeName: trouble, KeyType: HASH }
          Projection:
            ProjectionType: ALL
      TimeToLiveSpecification:
        AttributeName: expires_at
        Enabled: true

  AlarmTopic:
    Type: AWS::SNS::Topic

  OrdersDLQAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Orders are in the dead-letter queue. "sqskit dlq" says why.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions:
        - { Name: QueueName, Value: !GetAtt OrdersDLQ.QueueName }
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

Outputs:
  OrdersQueueUrl:
    Description: Send orders here
    Value: !Ref OrdersQueue
  AlarmTopicArn:
    Description: Subscribe to this to hear of dead letters
    Value: !Ref AlarmTopic
