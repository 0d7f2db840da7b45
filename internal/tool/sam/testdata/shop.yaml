Transform: AWS::Serverless-2016-10-31
Parameters:
  Stage: {Type: String, Default: dev}
  ApiKey: {Type: String}
Mappings:
  ByStage:
    dev: {Receives: 30}
    prod: {Receives: 60}
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
Globals:
  Function:
    Timeout: 20
    Runtime: provided.al2023
    Architectures: [arm64]
    Environment:
      Variables:
        IDEMPOTENCY_TABLE: !Ref Jobs
        STAGE: global
Resources:
  OrdersQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${Stage}-orders
      VisibilityTimeout: 120
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt OrdersDLQ.Arn
        maxReceiveCount: !FindInMap [ByStage, !Ref Stage, Receives]
  OrdersDLQ:
    Type: AWS::SQS::Queue
    Properties: &kept
      MessageRetentionPeriod: 1209600
  Ledger:
    Type: AWS::SQS::Queue
    Properties:
      <<: *kept
      FifoQueue: true
  Audit:
    Type: AWS::SQS::Queue
    Condition: IsProd
  Jobs:
    Type: AWS::DynamoDB::Table
    Properties:
      AttributeDefinitions:
        - {AttributeName: id, AttributeType: S}
        - {AttributeName: trouble, AttributeType: S}
      KeySchema: [{AttributeName: id, KeyType: HASH}]
      GlobalSecondaryIndexes:
        - IndexName: trouble
          KeySchema: [{AttributeName: trouble, KeyType: HASH}]
      TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}
  Stock:
    Type: AWS::Serverless::SimpleTable
    Properties:
      PrimaryKey: {Name: sku, Type: Number}
  ShipOrdersFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: go1.x}
    Properties:
      CodeUri: functions/ship
      ReservedConcurrentExecutions: !If [IsProd, 50, !Ref AWS::NoValue]
      Environment:
        Variables:
          STAGE: !Ref Stage
          API_KEY: !Ref ApiKey
          LEDGER: !Ref Ledger
      Events:
        Orders:
          Type: SQS
          Properties:
            Queue: !GetAtt OrdersQueue.Arn
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 5}
  LedgerMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ShipOrdersFunction.Alias
      EventSourceArn: {"Fn::GetAtt": [Ledger, Arn]}
      BatchSize: "2"
