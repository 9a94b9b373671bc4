"""The stock recipe: Powertools' batch processor around an idempotent function that calls SES."""

import json
import os
from typing import Any

import boto3
from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    process_partial_response,
)
from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)

logger = Logger()
ses = boto3.client("sesv2")
processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
store = DynamoDBPersistenceLayer(table_name=os.environ["IDEMPOTENCY_TABLE"])
config = IdempotencyConfig(event_key_jmespath="id", expires_after_seconds=30 * 86400)


@idempotent_function(  # type: ignore[untyped-decorator]
    data_keyword_argument="job", persistence_store=store, config=config
)
def remind(job: dict[str, str]) -> str:
    text = f"Hello {job['name']}, your subscription ends on {job['expires_at']}."
    reply = ses.send_email(
        FromEmailAddress="billing@example.com",
        Destination={"ToAddresses": [job["email"]]},
        Content={"Simple": {"Subject": {"Data": "Reminder"}, "Body": {"Text": {"Data": text}}}},
    )
    logger.info("sent", extra={"id": job["id"]})
    return str(reply["MessageId"])


def work(record: Any) -> None:
    remind(job=json.loads(record.body))


def handler(event: dict[str, Any], context: Any) -> Any:
    config.register_lambda_context(context)
    return process_partial_response(event, work, processor, context)
