variable "name" {}
variable "key" { default = null }

resource "aws_sqs_queue" "dead" {
  name_prefix               = "${var.name}-dead-"
  message_retention_seconds = 1209600
}

resource "aws_sqs_queue" "this" {
  name                       = var.name
  visibility_timeout_seconds = 180
  kms_master_key_id          = var.key
}

resource "aws_sqs_queue_redrive_policy" "this" {
  queue_url      = aws_sqs_queue.this.id
  redrive_policy = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead.arn, maxReceiveCount = 5 })
}

output "arn" { value = aws_sqs_queue.this.arn }
