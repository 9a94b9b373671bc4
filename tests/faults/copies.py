"""Comparing what the SES fake accepted with the copies in the table, without the product's code."""

import base64
import json
import zlib

from forewarn_cli.local.fakes import aws


def stored_copies(stack):
    """Each copy's request to SES, by message key and attempt."""
    return {
        tuple(item["pk"]["S"].split(":")[1:]): json.loads(unpacked(item["request"]))
        for item in aws.items(stack.aws, "MessagesTable")
        if item["pk"]["S"].startswith("copy:")
    }


def unpacked(attribute):
    return zlib.decompress(base64.b64decode(attribute["B"])).decode()


def notices_without_copy(stack):
    """The key and attempt of each accepted notice that has no identical copy.

    A notice is a reminder with no unsubscribe header. Erased or aged-out ones are listed too.
    """
    copies, missing = stored_copies(stack), []
    for mail in stack.ses.mail:
        key = (mail.tags.get("forewarn_id", ""), mail.tags.get("forewarn_attempt"))
        headers = {header["Name"] for header in mail.request["Content"]["Simple"]["Headers"]}
        is_notice = key[0].startswith("reminder-") and "List-Unsubscribe" not in headers
        if is_notice and copies.get(key) != mail.request:
            missing.append(key)
    return missing
