locals {
  table_name = coalesce(var.table_name, one(aws_dynamodb_table.jobs[*].name))
}

resource "aws_dynamodb_table" "jobs" {
  count = var.table_name == null ? 1 : 0

  name         = "${var.name}-jobs"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"
  tags         = var.tags

  dynamic "attribute" {
    for_each = ["id", "trouble", "wait_shard", "wait_place"]
    content {
      name = attribute.value
      type = "S"
    }
  }

  # Only jobs in trouble are in this index, which "sqskit jobs" lists.
  global_secondary_index {
    name            = "trouble"
    projection_type = "ALL"
    key_schema {
      attribute_name = "trouble"
      key_type       = "HASH"
    }
  }

  # Only parked jobs are in this one, which the clock reads.
  global_secondary_index {
    name            = "waiting"
    projection_type = "KEYS_ONLY"
    key_schema {
      attribute_name = "wait_shard"
      key_type       = "HASH"
    }
    key_schema {
      attribute_name = "wait_place"
      key_type       = "RANGE"
    }
  }

  ttl {
    attribute_name = "expires_at"
    enabled        = true
  }
}
