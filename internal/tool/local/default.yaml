# What a package with no template runs in. The numbers are those of "sqskit init".
Transform: AWS::Serverless-2016-10-31
Parameters:
  Suffix: { Type: String, Default: "" } # of the queues' names
Conditions:
  FIFO: !Equals [!Ref Suffix, .fifo]
Resources:
  Function:
    Type: AWS::Serverless::Function
    Properties:
      Timeout: 30
      Environment:
        Variables:
          IDEMPOTENCY_TABLE: !Ref Jobs
          QUEUE_URL: !Ref Queue
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            FunctionResponseTypes: [ReportBatchItemFailures]
        Clock:
          Type: ScheduleV2
          Properties:
            ScheduleExpression: rate(1 minute)
            Input: !Sub '{"sqskit": "clock", "queues": ["${Queue.Arn}"]}'
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub local${Suffix}
      FifoQueue: !If [FIFO, true, !Ref AWS::NoValue]
      VisibilityTimeout: 180
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DLQ.Arn, maxReceiveCount: 30 }
  DLQ:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub local-dlq${Suffix}
      FifoQueue: !If [FIFO, true, !Ref AWS::NoValue]
      MessageRetentionPeriod: 1209600
  Jobs:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: local-jobs
      AttributeDefinitions:
        - { AttributeName: id, AttributeType: S }
        - { AttributeName: trouble, AttributeType: S }
        - { AttributeName: wait_shard, AttributeType: S }
        - { AttributeName: wait_place, AttributeType: S }
      KeySchema:
        - { AttributeName: id, KeyType: HASH }
      GlobalSecondaryIndexes:
        - IndexName: trouble
          KeySchema:
            - { AttributeName: trouble, KeyType: HASH }
          Projection: { ProjectionType: ALL }
        - IndexName: waiting
          KeySchema:
            - { AttributeName: wait_shard, KeyType: HASH }
            - { AttributeName: wait_place, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
