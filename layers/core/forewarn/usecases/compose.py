"""Turning a ledger record into the mail that SES gets."""

from datetime import datetime, timedelta
from typing import Any

from forewarn.adapters import content, ledger, table, tokens
from forewarn.adapters.runtime import Runtime
from forewarn.domain import reminders
from forewarn.domain.errors import UnreadableItem
from forewarn.domain.mail import Body, Content, Link, Mail
from forewarn.domain.message import Message, kind_of
from forewarn.domain.settings import Settings, from_mailbox
from forewarn.domain.subscription import SubscriptionRecord, term_key
from forewarn.domain.values import one_line

CONFIRM_LINK_DAYS = 3


def compose(rt: Runtime, message: Message, record: SubscriptionRecord | None) -> Mail:
    if record:
        subscription = record.subscription
        term = term_key(record)
        link = Link(
            "unsubscribe", subscription.email, reminders.CATEGORY, subscription.locale, term
        )
        return reminder(rt.content, rt.settings, record, rt.now(), tokens.url_for(rt, link))
    body = table.get(rt, ledger.BODIES, message.key)
    if body is None:
        raise UnreadableItem("the message's body is no longer stored")
    if kind_of(message) == "signup":
        return Mail(message.to, from_mailbox(rt.settings), _confirmation(rt, body))
    assert body.wording
    wording, url = body.wording, None
    if message.category:
        url = tokens.url_for(rt, Link("unsubscribe", message.to, message.category, body.locale))
        wording = content.with_unsubscribe(rt.content, rt.settings, wording, body.locale, url)
    return Mail(message.to, body.sender or from_mailbox(rt.settings), wording, body.reply_to, url)


def reminder(
    folders: content.Folders,
    settings: Settings,
    record: SubscriptionRecord,
    now: datetime,
    url: str,
) -> Mail:
    subscription = record.subscription
    term = reminders.term_of(record, settings.reminders)
    assert term, "only a running term is reminded"
    values: dict[str, Any] = {
        "id": subscription.id,
        "email": subscription.email,
        "name": one_line(subscription.name or ""),
        "plan": one_line(subscription.plan or ""),
        "auto_renew": subscription.auto_renew,
        "expires_on": term.last_day,
        "days_left": reminders.days_left(term, now),
        "renew_url": subscription.renew_url or settings.reminders.renew_url,
        "fields": subscription.fields,
        "unsubscribe_url": url,
    }
    wording = content.render_mail(folders, settings, "reminder", subscription.locale, values)
    wording = content.with_unsubscribe(folders, settings, wording, subscription.locale, url)
    return Mail(subscription.email, from_mailbox(settings), wording, unsubscribe_url=url)


def _confirmation(rt: Runtime, body: Body) -> Content:
    expires = int((rt.now() + timedelta(days=CONFIRM_LINK_DAYS)).timestamp())
    link = Link("confirm", body.to, body.category or reminders.CATEGORY, body.locale, None, expires)
    values = {
        "name": one_line(body.name or ""),
        "confirm_url": tokens.url_for(rt, link),
        "link_days": CONFIRM_LINK_DAYS,
    }
    return content.render_mail(rt.content, rt.settings, "confirm", body.locale, values)
