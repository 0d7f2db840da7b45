AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: sqskit's example functions, with their queues, table, alarms and dashboard.

Parameters:
  CarrierUrl:
    Type: String
    Description: The carrier's API. Each URL defaults to the local sandbox, so set them to deploy.
    Default: http://127.0.0.1:8484
  CarrierToken:
    Type: String
    NoEcho: true
    Default: ""
  StudioUrl:
    Type: String
    Description: The service that has briefs, generates and stores drafts, and publishes.
    Default: http://127.0.0.1:8484
  StudioToken:
    Type: String
    NoEcho: true
    Default: ""
  SnapshotUrl:
    Type: String
    Description: The host of /snapshots/DATASET/VERSION.jsonl.
    Default: http://127.0.0.1:8484
  RetrySpike:
    Type: Number
    Description: Retries in five minutes above which a function's alarm fires.
    Default: 100

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [arm64]
    MemorySize: 256
    Timeout: 30
    LoggingConfig:
      LogFormat: JSON
    Environment:
      Variables:
        IDEMPOTENCY_TABLE: !Ref JobsTable

Resources:
  JobsTable:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: id, AttributeType: S }
        - { AttributeName: trouble, AttributeType: S }
        - { AttributeName: wait_shard, AttributeType: S }
        - { AttributeName: wait_place, AttributeType: S }
      KeySchema:
        - { AttributeName: id, KeyType: HASH }
      GlobalSecondaryIndexes:
        - IndexName: trouble # sparse: only jobs that have failed are in it
          KeySchema:
            - { AttributeName: trouble, KeyType: HASH }
          Projection: { ProjectionType: ALL }
        - IndexName: waiting # sparse: only parked jobs are in it
          KeySchema:
            - { AttributeName: wait_shard, KeyType: HASH }
            - { AttributeName: wait_place, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
      TimeToLiveSpecification: { AttributeName: expires_at, Enabled: true }
      SSESpecification: { SSEEnabled: true }

  # labels: one call to a carrier, behind a circuit breaker.

  LabelsFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      CodeUri: functions/labels
      Environment:
        Variables:
          CARRIER_URL: !Ref CarrierUrl
          CARRIER_TOKEN: !Ref CarrierToken
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt JobsTable.Arn
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub ${JobsTable.Arn}/index/waiting
            - Effect: Allow
              Action: [sqs:ChangeMessageVisibility, sqs:GetQueueAttributes, sqs:SendMessage]
              Resource: !GetAtt LabelsQueue.Arn
      Events:
        Messages:
          Type: SQS
          Properties:
            Queue: !GetAtt LabelsQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures] # without it, failed messages are deleted
            ScalingConfig:
              MaximumConcurrency: 20
        Clock: # wakes parked jobs
          Type: ScheduleV2
          Properties:
            ScheduleExpression: rate(1 minute)
            OmitName: true # or two stacks claim one name
            Input: !Sub '{"sqskit": "clock", "queues": ["${LabelsQueue.Arn}"]}'

  LabelsQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-labels
      VisibilityTimeout: 180 # six times the function's timeout
      MessageRetentionPeriod: 345600 # 4 days
      SqsManagedSseEnabled: true
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt LabelsDLQ.Arn
        maxReceiveCount: 30 # a backstop: attempts are counted in the table

  LabelsDLQ:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-labels-dlq
      MessageRetentionPeriod: 1209600 # 14 days
      SqsManagedSseEnabled: true
      RedriveAllowPolicy:
        redrivePermission: byQueue
        sourceQueueArns:
          - !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-labels

  # content: five steps, a compensation and a repair queue.

  ContentFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      CodeUri: functions/content
      Environment:
        Variables:
          STUDIO_URL: !Ref StudioUrl
          STUDIO_TOKEN: !Ref StudioToken
          REPAIR_QUEUE_URL: !Ref ContentRepairQueue
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt JobsTable.Arn
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub ${JobsTable.Arn}/index/waiting
            - Effect: Allow
              Action: [sqs:ChangeMessageVisibility, sqs:GetQueueAttributes, sqs:SendMessage]
              Resource: !GetAtt ContentQueue.Arn
            - Effect: Allow
              Action: [sqs:SendMessage]
              Resource: !GetAtt ContentRepairQueue.Arn
      Events:
        Messages:
          Type: SQS
          Properties:
            Queue: !GetAtt ContentQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures] # without it, failed messages are deleted
            ScalingConfig:
              MaximumConcurrency: 20
        Clock: # wakes parked jobs
          Type: ScheduleV2
          Properties:
            ScheduleExpression: rate(1 minute)
            OmitName: true # or two stacks claim one name
            Input: !Sub '{"sqskit": "clock", "queues": ["${ContentQueue.Arn}"]}'

  ContentQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-content
      VisibilityTimeout: 180 # six times the function's timeout
      MessageRetentionPeriod: 345600 # 4 days
      SqsManagedSseEnabled: true
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt ContentDLQ.Arn
        maxReceiveCount: 30 # a backstop: attempts are counted in the table

  ContentDLQ:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-content-dlq
      MessageRetentionPeriod: 1209600 # 14 days
      SqsManagedSseEnabled: true
      RedriveAllowPolicy:
        redrivePermission: byQueue
        sourceQueueArns:
          - !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-content

  ContentRepairQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-content-repair
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  # ingest: FIFO, with one group for each dataset.

  IngestFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      CodeUri: functions/ingest
      Environment:
        Variables:
          SNAPSHOT_URL: !Ref SnapshotUrl
          ROWS_TABLE: !Ref RowsTable
          VERSIONS_TABLE: !Ref VersionsTable
          SQSKIT_MAX_ATTEMPTS: "4" # as in the code; here, sqskit check can see it
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt JobsTable.Arn
            - Effect: Allow
              Action: [sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
              Resource: !GetAtt IngestQueue.Arn
            - Effect: Allow
              Action: [dynamodb:PutItem]
              Resource: [!GetAtt RowsTable.Arn, !GetAtt VersionsTable.Arn]
      Events:
        Messages:
          Type: SQS
          Properties:
            Queue: !GetAtt IngestQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures] # without it, failed messages are deleted
            ScalingConfig:
              MaximumConcurrency: 20

  IngestQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-ingest.fifo
      FifoQueue: true
      VisibilityTimeout: 180 # six times the function's timeout
      MessageRetentionPeriod: 345600 # 4 days
      SqsManagedSseEnabled: true
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt IngestDLQ.Arn
        maxReceiveCount: 60 # 10 messages a batch x 4 attempts, and headroom

  IngestDLQ:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-ingest-dlq.fifo
      FifoQueue: true
      MessageRetentionPeriod: 1209600 # 14 days
      SqsManagedSseEnabled: true
      RedriveAllowPolicy:
        redrivePermission: byQueue
        sourceQueueArns:
          - !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-ingest.fifo

  RowsTable:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: dataset, AttributeType: S }
        - { AttributeName: id, AttributeType: S }
      KeySchema:
        - { AttributeName: dataset, KeyType: HASH }
        - { AttributeName: id, KeyType: RANGE }
      SSESpecification: { SSEEnabled: true }

  VersionsTable:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: dataset, AttributeType: S }
        - { AttributeName: version, AttributeType: N }
      KeySchema:
        - { AttributeName: dataset, KeyType: HASH }
        - { AttributeName: version, KeyType: RANGE }
      SSESpecification: { SSEEnabled: true }

  # Alarms. docs/runbook.md says what to do about each. Subscribe to AlarmTopic to get them.

  AlarmTopic:
    Type: AWS::SNS::Topic

  LabelsDLQDepthAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Dead letters are waiting.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt LabelsDLQ.QueueName }]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LabelsMessageAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A message has waited over an hour.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt LabelsQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LabelsRetrySpikeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Many jobs are being retried.
      Namespace: sqskit
      MetricName: Retries
      Dimensions: [{ Name: FunctionName, Value: !Ref LabelsFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref RetrySpike
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LabelsAuthFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A dependency refuses the function's credentials.
      Namespace: sqskit
      MetricName: FailuresAuth
      Dimensions: [{ Name: FunctionName, Value: !Ref LabelsFunction }]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LabelsBreakerOpenAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The carrier is down, and jobs are deferred.
      Namespace: sqskit
      MetricName: BreakerOpen
      Dimensions: [{ Name: FunctionName, Value: !Ref LabelsFunction }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LabelsToolkitErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Calls to the table or the queue are failing.
      Namespace: sqskit
      MetricName: ToolkitErrors
      Dimensions: [{ Name: FunctionName, Value: !Ref LabelsFunction }]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ContentDLQDepthAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Dead letters are waiting.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt ContentDLQ.QueueName }]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ContentRepairDepthAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Messages are waiting to be corrected.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt ContentRepairQueue.QueueName }]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ContentMessageAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A message has waited over an hour.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt ContentQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ContentRetrySpikeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Many jobs are being retried.
      Namespace: sqskit
      MetricName: Retries
      Dimensions: [{ Name: FunctionName, Value: !Ref ContentFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref RetrySpike
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ContentAuthFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A dependency refuses the function's credentials.
      Namespace: sqskit
      MetricName: FailuresAuth
      Dimensions: [{ Name: FunctionName, Value: !Ref ContentFunction }]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ContentToolkitErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Calls to the table or the queue are failing.
      Namespace: sqskit
      MetricName: ToolkitErrors
      Dimensions: [{ Name: FunctionName, Value: !Ref ContentFunction }]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  IngestDLQDepthAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Dead letters are waiting.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt IngestDLQ.QueueName }]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  IngestMessageAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A message has waited over an hour.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt IngestQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  IngestRetrySpikeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Many jobs are being retried.
      Namespace: sqskit
      MetricName: Retries
      Dimensions: [{ Name: FunctionName, Value: !Ref IngestFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref RetrySpike
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  IngestAuthFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A dependency refuses the function's credentials.
      Namespace: sqskit
      MetricName: FailuresAuth
      Dimensions: [{ Name: FunctionName, Value: !Ref IngestFunction }]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  IngestToolkitErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Calls to the table or the queue are failing.
      Namespace: sqskit
      MetricName: ToolkitErrors
      Dimensions: [{ Name: FunctionName, Value: !Ref IngestFunction }]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "labels: outcomes", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["sqskit", "Succeeded", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "Duplicates", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "Retries", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "Deferrals", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "Dead", "FunctionName", "${LabelsFunction}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "labels: failures", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["sqskit", "FailuresTransient", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "FailuresThrottled", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "FailuresTimeout", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "FailuresCrash", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "FailuresPermanent", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "FailuresAuth", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "ToolkitErrors", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "BreakerOpen", "FunctionName", "${LabelsFunction}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "labels: messages", "region": "${AWS::Region}", "period": 60, "stat": "Maximum", "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${LabelsQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", "${LabelsQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${LabelsDLQ.QueueName}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "labels: slowest 5%", "region": "${AWS::Region}", "period": 60, "stat": "p95", "metrics": [
              ["sqskit", "Duration", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "TimeToRecovery", "FunctionName", "${LabelsFunction}"],
              ["sqskit", "Attempts", "FunctionName", "${LabelsFunction}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "content: outcomes", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["sqskit", "Succeeded", "FunctionName", "${ContentFunction}"],
              ["sqskit", "Duplicates", "FunctionName", "${ContentFunction}"],
              ["sqskit", "Retries", "FunctionName", "${ContentFunction}"],
              ["sqskit", "Deferrals", "FunctionName", "${ContentFunction}"],
              ["sqskit", "Dead", "FunctionName", "${ContentFunction}"],
              ["sqskit", "Repairs", "FunctionName", "${ContentFunction}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "content: failures", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["sqskit", "FailuresTransient", "FunctionName", "${ContentFunction}"],
              ["sqskit", "FailuresThrottled", "FunctionName", "${ContentFunction}"],
              ["sqskit", "FailuresTimeout", "FunctionName", "${ContentFunction}"],
              ["sqskit", "FailuresCrash", "FunctionName", "${ContentFunction}"],
              ["sqskit", "FailuresPermanent", "FunctionName", "${ContentFunction}"],
              ["sqskit", "FailuresAuth", "FunctionName", "${ContentFunction}"],
              ["sqskit", "ToolkitErrors", "FunctionName", "${ContentFunction}"],
              ["sqskit", "CompensationFailures", "FunctionName", "${ContentFunction}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "content: messages", "region": "${AWS::Region}", "period": 60, "stat": "Maximum", "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${ContentQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", "${ContentQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${ContentDLQ.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${ContentRepairQueue.QueueName}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "content: slowest 5%", "region": "${AWS::Region}", "period": 60, "stat": "p95", "metrics": [
              ["sqskit", "Duration", "FunctionName", "${ContentFunction}"],
              ["sqskit", "TimeToRecovery", "FunctionName", "${ContentFunction}"],
              ["sqskit", "Attempts", "FunctionName", "${ContentFunction}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "ingest: outcomes", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["sqskit", "Succeeded", "FunctionName", "${IngestFunction}"],
              ["sqskit", "Duplicates", "FunctionName", "${IngestFunction}"],
              ["sqskit", "Retries", "FunctionName", "${IngestFunction}"],
              ["sqskit", "Deferrals", "FunctionName", "${IngestFunction}"],
              ["sqskit", "Dead", "FunctionName", "${IngestFunction}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "ingest: failures", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["sqskit", "FailuresTransient", "FunctionName", "${IngestFunction}"],
              ["sqskit", "FailuresThrottled", "FunctionName", "${IngestFunction}"],
              ["sqskit", "FailuresTimeout", "FunctionName", "${IngestFunction}"],
              ["sqskit", "FailuresCrash", "FunctionName", "${IngestFunction}"],
              ["sqskit", "FailuresPermanent", "FunctionName", "${IngestFunction}"],
              ["sqskit", "FailuresAuth", "FunctionName", "${IngestFunction}"],
              ["sqskit", "ToolkitErrors", "FunctionName", "${IngestFunction}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "ingest: messages", "region": "${AWS::Region}", "period": 60, "stat": "Maximum", "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${IngestQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", "${IngestQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${IngestDLQ.QueueName}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {
            "title": "ingest: slowest 5%", "region": "${AWS::Region}", "period": 60, "stat": "p95", "metrics": [
              ["sqskit", "Duration", "FunctionName", "${IngestFunction}"],
              ["sqskit", "TimeToRecovery", "FunctionName", "${IngestFunction}"],
              ["sqskit", "Attempts", "FunctionName", "${IngestFunction}"]]}}
        ]}

Outputs:
  LabelsQueueUrl:
    Value: !Ref LabelsQueue
  ContentQueueUrl:
    Value: !Ref ContentQueue
  IngestQueueUrl:
    Value: !Ref IngestQueue
  JobsTableName:
    Value: !Ref JobsTable
  AlarmTopicArn:
    Value: !Ref AlarmTopic
