"""What a paused stack would do at once if it were resumed."""

from collections import Counter

from forewarn.adapters import contact_store, ledger, subscription_store, table
from forewarn.adapters.runtime import Runtime
from forewarn.domain import contact as contacts
from forewarn.domain import planning, reminders
from forewarn.domain.address import address_key
from forewarn.domain.message import reminder_key
from forewarn.domain.subscription import term_date
from forewarn.usecases.batch import pages
from forewarn.usecases.plan import CHECK_SPREAD
from forewarn_cli.output import terminal


def waiting_now(rt: Runtime) -> dict[str, int]:
    """Upper bounds. It reads what is due, including what the scan has not planned yet."""
    now = rt.now()
    counts = Counter(
        reminders=ledger.count(rt, "bulk", now, enough=10**7),
        other_mail=ledger.count(rt, "urgent", now, enough=10**7),
    )
    unchecked, seen = set(), 0
    with terminal.progress("Reading what is due") as done:
        # A paused scan puts checks off by up to CHECK_SPREAD.
        for page in pages(rt, subscription_store.due_ids(rt, now + CHECK_SPREAD), rt.deadline):
            found = table.get_many(rt, subscription_store.TABLE, page).values()
            hashes = {
                tracked.subscription.email: address_key(tracked.subscription.email)
                for tracked in found
            }
            known = table.get_many(rt, contact_store.TABLE, hashes.values())
            open_keys = []
            for tracked in found:
                subscription, term = (
                    tracked.subscription,
                    reminders.term_of(tracked, rt.settings.reminders),
                )
                if term is None:
                    continue
                reader = known.get(hashes[subscription.email]) or contacts.new_contact(
                    subscription.email
                )
                if planning.check_due(tracked, term, reader, rt.settings, now) == now:
                    unchecked.add(reader.key)
                open_keys += [
                    reminder_key(subscription.id, term_date(subscription), step.days_before)
                    for step in reminders.steps_ahead(term, now)
                    if step.opens_at <= now
                ]
            counts["reminders"] += len(open_keys) - len(table.get_many(rt, ledger.TABLE, open_keys))
            done(seen := seen + len(page))
    return {**counts, "checks": len(unchecked)}
