terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.46" }
  }
}

variable "name" {
  description = "The name of the function and its queue. Give each deployment in an account its own."
  type        = string
  default     = "orders"
}

# The queue, its DLQ, the table, the clock, their permissions and the alarms.
module "orders" {
  source = "./third_party/sqskit/terraform"

  name             = var.name
  function_name    = aws_lambda_function.orders.function_name
  function_timeout = aws_lambda_function.orders.timeout
  role_name        = aws_iam_role.orders.name
  alarm_actions    = [aws_sns_topic.alarms.arn]
}

resource "aws_lambda_function" "orders" {
  function_name    = var.name
  role             = aws_iam_role.orders.arn
  filename         = "dist/orders.zip" # "make" builds it
  source_code_hash = filebase64sha256("dist/orders.zip")
  handler          = "bootstrap"
  runtime          = "provided.al2023"
  architectures    = ["arm64"]
  memory_size      = 128
  timeout          = 30

  logging_config {
    log_format = "JSON"
  }

  environment {
    variables = module.orders.environment
  }
}

resource "aws_iam_role" "orders" {
  name = "${var.name}-function"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "logs" {
  role       = aws_iam_role.orders.name
  policy_arn = "arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"
}

resource "aws_sns_topic" "alarms" {
  name = "${var.name}-alarms"
}

output "queue_url" {
  description = "Send orders here"
  value       = module.orders.queue_url
}

output "alarm_topic_arn" {
  description = "Subscribe to this to get the alarms"
  value       = aws_sns_topic.alarms.arn
}
