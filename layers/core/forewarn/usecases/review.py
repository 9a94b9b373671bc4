"""Reading what is stored about a pending message's reader, and closing mail that must not go."""

from dataclasses import dataclass

from forewarn.adapters import contact_store, ledger, subscription_store, telemetry
from forewarn.adapters.runtime import Runtime
from forewarn.domain import message as messages
from forewarn.domain.decision import Decision, decide
from forewarn.domain.message import Message
from forewarn.domain.subscription import SubscriptionRecord


@dataclass(frozen=True)
class Review:
    decision: Decision
    to: str  # a reminder goes to the address that its subscription has now
    tracked: SubscriptionRecord | None


def review(rt: Runtime, message: Message) -> Review:
    """The message must have been read first: only then does its attempt number fence this."""
    tracked = (
        subscription_store.get(rt, message.subscription_id) if message.subscription_id else None
    )
    to = tracked.subscription.email if tracked else message.to
    contact = contact_store.get(rt, to)
    return Review(decide(message, tracked, contact, rt.settings, rt.now()), to, tracked)


def skip(rt: Runtime, message: Message, reason: str) -> str:
    """Returns the metric to count."""
    if not ledger.change(rt, message, lambda m: messages.skip(m, message, reason, rt.now())):
        return ""
    telemetry.log("skipped", key=message.key, reason=reason)
    return skip_metric(reason)


def skip_metric(reason: str | None) -> str:
    return "TooLate" if reason == "too_late" else "Skipped"
