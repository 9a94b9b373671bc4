"""SES's GetEmailAddressInsights."""

from botocore import exceptions as errors

from forewarn.adapters import telemetry
from forewarn.adapters.runtime import Runtime
from forewarn.adapters.ses import NEVER_SENT
from forewarn.adapters.validators import Answer
from forewarn.domain.contact import VerdictResult
from forewarn.domain.errors import ProviderDown, ProviderSilent

PER_SECOND = 0.9  # SES allows one call a second to anything but sending

_RESULTS: dict[str, VerdictResult] = {"HIGH": "valid", "MEDIUM": "risky", "LOW": "invalid"}


def check(rt: Runtime, address: str) -> Answer:
    try:
        reply = rt.client("sesv2:checks").get_email_address_insights(EmailAddress=address)
    except (errors.ClientError, *NEVER_SENT) as error:
        raise ProviderDown(f"SES: {telemetry.describe(error)}") from None
    except errors.BotoCoreError as error:
        raise ProviderSilent(f"SES: {telemetry.describe(error)}") from None
    if (validation := reply.get("MailboxValidation")) is None:
        raise ProviderSilent("SES: an answer without a validation")
    confidence = validation.get("IsValid", {}).get("ConfidenceVerdict")
    disposable = validation.get("Evaluations", {}).get("IsDisposable", {}).get("ConfidenceVerdict")
    if confidence == disposable == "HIGH":
        return Answer("risky", "disposable")
    return Answer(_RESULTS.get(confidence, "inconclusive"), f"confidence {confidence or 'absent'}")
