# plan.json is the first plan of this configuration, from OpenTofu 1.11.5 and the
# AWS provider 6.46.0, with only the parts that are read:
#
#   tofu plan -out=plan.bin && tofu show -json plan.bin
#
# It links resources in many ways, and has faults on purpose.
provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}

resource "aws_kms_key" "queues" {}

module "queue" {
  for_each = toset(["orders", "mail.eu"])
  source   = "./queue"
  name     = replace(each.key, ".", "-")
}

module "secret" {
  source = "./queue"
  name   = "secret"
  key    = aws_kms_key.queues.arn
}

variable "dlq" { default = false }

resource "aws_sqs_queue" "unused" { count = var.dlq ? 1 : 0 }

resource "aws_sqs_queue" "bare" {
  name           = "bare"
  redrive_policy = var.dlq ? jsonencode({ deadLetterTargetArn = aws_sqs_queue.unused[0].arn, maxReceiveCount = 5 }) : null
}

resource "aws_dynamodb_table" "jobs" {
  name         = "jobs"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"
  dynamic "attribute" {
    for_each = ["id", "wait_shard", "wait_place"]
    content {
      name = attribute.value
      type = "S"
    }
  }
  global_secondary_index {
    name            = "waiting"
    hash_key        = "wait_shard"
    range_key       = "wait_place"
    projection_type = "KEYS_ONLY"
  }
  ttl {
    attribute_name = "expires_at"
    enabled        = true
  }
}

resource "aws_iam_role" "worker" {
  name_prefix        = "worker-"
  assume_role_policy = "{}"
}

data "aws_iam_policy_document" "worker" {
  statement {
    actions   = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
    resources = ["*"]
  }
  statement {
    actions   = ["sqs:ChangeMessageVisibility", "sqs:SendMessage"]
    resources = [module.queue["orders"].arn]
  }
  statement {
    actions   = ["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:Query"]
    resources = [aws_dynamodb_table.jobs.arn, "${aws_dynamodb_table.jobs.arn}/index/waiting"]
  }
}

resource "aws_iam_policy" "worker" { policy = data.aws_iam_policy_document.worker.json }

resource "aws_iam_role_policy_attachment" "worker" {
  role       = aws_iam_role.worker.name
  policy_arn = aws_iam_policy.worker.arn
}

resource "aws_lambda_function" "worker" {
  for_each      = toset(["orders", "mail.eu"])
  function_name = replace(each.key, ".", "-")
  role          = aws_iam_role.worker.arn
  package_type  = "Image"
  image_uri     = "example.com/worker"
  timeout       = 30
  environment {
    variables = { IDEMPOTENCY_TABLE = each.key == "orders" ? aws_dynamodb_table.jobs.name : aws_dynamodb_table.jobs.id }
  }
}

resource "aws_lambda_event_source_mapping" "worker" {
  for_each                = toset(["orders", "mail.eu"])
  event_source_arn        = module.queue[each.key].arn
  function_name           = aws_lambda_function.worker[each.key].arn
  function_response_types = ["ReportBatchItemFailures"]
}

resource "aws_scheduler_schedule" "clock" {
  schedule_expression = "rate(1 minute)"
  flexible_time_window { mode = "OFF" }
  target {
    arn      = aws_lambda_function.worker["orders"].arn
    role_arn = aws_iam_role.worker.arn
    input    = jsonencode({ sqskit = "clock", queues = [module.queue["orders"].arn] })
  }
}

resource "aws_lambda_function" "plain" {
  count                          = 1
  function_name                  = "plain"
  role                           = aws_iam_role.worker.arn
  package_type                   = "Image"
  image_uri                      = "example.com/plain"
  reserved_concurrent_executions = 20
}

resource "aws_lambda_alias" "live" {
  name             = "live"
  function_name    = aws_lambda_function.plain[0].arn
  function_version = "1"
}

resource "aws_lambda_event_source_mapping" "secret" {
  event_source_arn        = module.secret.arn
  function_name           = aws_lambda_alias.live.arn
  function_response_types = ["ReportBatchItemFailures"]
  provisioned_poller_config { maximum_pollers = 3 }
}

locals { hidden = aws_lambda_function.plain[0].arn }

resource "aws_lambda_event_source_mapping" "hidden" {
  event_source_arn = aws_sqs_queue.bare.arn
  function_name    = local.hidden
}

resource "aws_lambda_event_source_mapping" "stream" {
  event_source_arn  = aws_dynamodb_table.jobs.stream_arn
  function_name     = aws_lambda_function.plain[0].arn
  starting_position = "LATEST"
}
