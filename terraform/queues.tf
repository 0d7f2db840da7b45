locals {
  suffix = var.fifo ? ".fifo" : ""

  longest_retention = 1209600 # 14 days
  largest_message   = 1048576 # SQS's default; the provider's is 256 KiB

  # What "sqskit plan" advises for 10 attempts: 3 more receives for compensations
  # and 15 of headroom. A FIFO message is received whenever one before it is.
  advised_receives = 10 * (var.fifo ? var.batch_size : 1) + 20
}

resource "aws_sqs_queue" "queue" {
  name                       = "${var.name}${local.suffix}"
  fifo_queue                 = var.fifo
  sqs_managed_sse_enabled    = true
  max_message_size           = local.largest_message
  message_retention_seconds  = var.retention
  visibility_timeout_seconds = 6 * var.function_timeout + var.batching_window
  tags                       = var.tags

  redrive_policy = jsonencode({
    deadLetterTargetArn = local.dlq_arn
    maxReceiveCount     = coalesce(var.max_receive_count, local.advised_receives)
  })
}

resource "aws_sqs_queue" "dlq" {
  name                      = "${var.name}-dlq${local.suffix}"
  fifo_queue                = var.fifo
  sqs_managed_sse_enabled   = true
  max_message_size          = local.largest_message
  message_retention_seconds = local.longest_retention
  tags                      = var.tags
}

resource "aws_sqs_queue" "repair" {
  count = var.repair_queue ? 1 : 0

  name                      = "${var.name}-repair${local.suffix}"
  fifo_queue                = var.fifo
  sqs_managed_sse_enabled   = true
  max_message_size          = local.largest_message
  message_retention_seconds = local.longest_retention
  tags                      = var.tags
}

resource "aws_lambda_event_source_mapping" "queue" {
  event_source_arn                   = aws_sqs_queue.queue.arn
  function_name                      = var.function_name
  batch_size                         = var.batch_size
  maximum_batching_window_in_seconds = var.batching_window
  tags                               = var.tags

  # Without this, Lambda deletes the messages that failed.
  function_response_types = ["ReportBatchItemFailures"]

  scaling_config {
    maximum_concurrency = var.maximum_concurrency
  }

  # Lambda refuses a mapping whose function cannot read the queue yet.
  depends_on = [aws_iam_role_policy.function]
}
