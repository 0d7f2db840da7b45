Transform: AWS::Serverless-2016-10-31
Resources:
  Parking:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: provided.al2023
      Handler: bootstrap
      CodeUri: .
      Timeout: 30
      Environment:
        Variables:
          IDEMPOTENCY_TABLE: !Ref Records
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt Jobs.Arn
            FunctionResponseTypes: [ReportBatchItemFailures]
        Clock:
          Type: ScheduleV2
          Properties:
            ScheduleExpression: rate(1 minute)
            Input: !Sub '{"sqskit": "clock", "queues": ["${Jobs.Arn}"]}'
  Jobs:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180
  Records:
    Type: AWS::DynamoDB::Table
    Properties:
      AttributeDefinitions:
        - {AttributeName: id, AttributeType: S}
        - {AttributeName: wait_shard, AttributeType: S}
        - {AttributeName: wait_place, AttributeType: S}
      KeySchema:
        - {AttributeName: id, KeyType: HASH}
      GlobalSecondaryIndexes:
        - IndexName: waiting
          KeySchema:
            - {AttributeName: wait_shard, KeyType: HASH}
            - {AttributeName: wait_place, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
