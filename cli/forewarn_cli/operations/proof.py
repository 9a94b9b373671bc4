"""What one customer was told and when, from the ledger and the kept copies."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from forewarn.adapters import copy_store, subscription_store
from forewarn.adapters.runtime import Runtime
from forewarn.domain import message as messages
from forewarn.domain import reminders
from forewarn.domain.audit import outcome_of
from forewarn.domain.copies import Copy, is_proof
from forewarn.domain.errors import BadInput
from forewarn.domain.local_time import local_day
from forewarn.domain.message import Message
from forewarn.usecases import lookup
from forewarn_cli.output import files, labels, mime, pages
from forewarn_cli.output.captured import CapturedMail, from_request
from forewarn_cli.output.formatting import plural

PAGE = "proof.html"


@dataclass(frozen=True)
class KeptMail:
    file: str
    mail: CapturedMail
    eml: bytes


@dataclass(frozen=True)
class Subject:
    """One reminder that a mail gave."""

    reminder: Message
    zone: ZoneInfo
    days_ahead: int | None  # from the reader's day when it went to the date that it named


@dataclass(frozen=True)
class Entry:
    message: Message
    may_have_gone: bool
    subjects: Sequence[Subject]
    copies: Sequence[KeptMail]  # several only if an attempt was in doubt


@dataclass(frozen=True)
class Proof:
    name: str
    entries: Sequence[Entry]  # oldest first


def gather(rt: Runtime, name: str) -> Proof:
    """An id gives only the mail of that subscription, or that one mail."""
    person, message = lookup.find(rt, name)
    name = name.strip()
    chosen = {message.key: message} if message else {}
    if person:
        ids = {record.subscription.id for record in person.subscriptions} - {person.address}
        chosen |= {
            m.key: m for m in person.messages if name not in ids or m.subscription_id == name
        }
    mails = sorted(chosen.values(), key=lambda m: (m.sent_at or m.claimed_at or m.owed_at, m.key))
    copies = copy_store.of_messages(rt, mails)
    entries = []
    for number, mail in enumerate(mails, 1):
        own = [copy for copy in copies if copy.message == mail.key and is_proof(copy, mail)]
        subjects = [_subject(rt, mail, mail.subscription_id)] if mail.subscription_id else []
        kept = [_kept(copy, number, len(own) > 1) for copy in own]
        entries.append(Entry(mail, messages.may_have_gone(mail), subjects, kept))
    return Proof(name, entries)


def write(rt: Runtime, proof: Proof, out: Path) -> None:
    if (out / PAGE).exists():
        raise BadInput(f"{out / PAGE} exists, and a proof replaces nothing; choose another --out")
    for kept in (kept for entry in proof.entries for kept in entry.copies):
        with files.new_file(out / kept.file) as file:
            file.write(kept.eml.decode())
    page = pages.render(
        PAGE,
        proof=proof,
        settings=rt.settings,
        now=rt.now(),
        labels=labels,
        plural=plural,
        kind_of=messages.kind_of,
        named_date=messages.named_date,
        outcome_of=outcome_of,
    )
    with files.new_file(out / PAGE) as file:
        file.write(page)


def entry_json(entry: Entry) -> dict[str, Any]:
    message = entry.message
    return {
        "key": message.key,
        "kind": messages.kind_of(message),
        "notice": message.notice,
        "outcome": outcome_of(message),
        "may_have_gone": entry.may_have_gone,
        "sent_at": message.sent_at,
        "reminders": [
            {
                "subscription_id": subject.reminder.subscription_id,
                "days_before": subject.reminder.days_before,
                "date_named": messages.named_date(subject.reminder),
                "days_ahead": subject.days_ahead,
            }
            for subject in entry.subjects
        ],
        "files": [kept.file for kept in entry.copies],
    }


def _subject(rt: Runtime, reminder: Message, name: str) -> Subject:
    record = subscription_store.get_many(rt, [name]).get(name)
    zone = ZoneInfo(rt.settings.reminders.timezone)
    if record:
        zone = reminders.zone_of(record.subscription, rt.settings.reminders)
    named, went_at = messages.named_date(reminder), reminder.sent_at or reminder.claimed_at
    if named and went_at and messages.may_have_gone(reminder):
        return Subject(reminder, zone, (named - local_day(went_at, zone)).days)
    return Subject(reminder, zone, None)


def _kept(copy: Copy, number: int, is_one_of_several: bool) -> KeptMail:
    request = copy_store.request_in(copy)
    headers = mime.headers_of(request, copy.made_at)
    attempt = f"-attempt-{copy.attempt}" if is_one_of_several else ""
    return KeptMail(
        f"{number:03}-{copy.made_at:%Y%m%d-%H%M}{attempt}.eml",
        from_request(request, headers, copy.made_at, copy.message),
        mime.eml(request, headers),
    )
