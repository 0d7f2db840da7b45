# The stack of the chaos run, which is never deployed. Its times are short, so
# that a run needs no speedup: a lease lasts 7 s, and outlasts the visibility.
Transform: AWS::Serverless-2016-10-31

Parameters:
  Fifo:
    Type: String
    Default: "false"

Conditions:
  IsFifo: !Equals [!Ref Fifo, "true"]

Resources:
  ChaosFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: function
      Environment:
        Variables:
          IDEMPOTENCY_TABLE: !Ref JobsTable
      Events:
        Messages:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            FunctionResponseTypes: [ReportBatchItemFailures]

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: !Ref Fifo
      VisibilityTimeout: 6
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DLQ.Arn
        maxReceiveCount: !If [IsFifo, 60, 30]

  DLQ:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: !Ref Fifo

  JobsTable:
    Type: AWS::Serverless::SimpleTable
    Properties:
      PrimaryKey: { Name: id, Type: String }
