output "environment" {
  description = "The variables that the function needs. Merge them with your own."
  value = merge(
    { IDEMPOTENCY_TABLE = local.table_name },
    # Built from the name, because one unknown value hides all of a function's variables in a plan.
    { for queue in aws_sqs_queue.repair : "REPAIR_QUEUE_URL" => "https://sqs.${local.region}.${data.aws_partition.current.dns_suffix}/${local.account}/${queue.name}" },
  )
}

output "queue_url" {
  description = "Where producers send messages."
  value       = aws_sqs_queue.queue.url
}

output "queue_arn" {
  description = "The queue's ARN, for producers' policies. It is known in the first plan."
  value       = local.queue_arn
}

output "dlq_url" {
  description = "The dead-letter queue's URL."
  value       = aws_sqs_queue.dlq.url
}

output "table_name" {
  description = "The jobs table's name, which other functions can share."
  value       = local.table_name
}
