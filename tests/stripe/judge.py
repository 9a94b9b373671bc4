"""Holds each mail against what was true in Stripe. It shares no code with the product."""

from collections import Counter
from datetime import timedelta

HOUR = timedelta(hours=1)


def complaints(mails, histories, fetches):
    """`histories` has each subscription's (time, truth) pairs; `fetches`, when each was read."""
    for mail in mails:
        recent = [at for at in fetches[mail.id] if mail.at - HOUR <= at <= mail.at]
        truths = [truth_at(histories[mail.id], at) for at in recent or [mail.at]]
        if not recent:
            yield f"nobody looked within the hour: {mail}"
        if not any(agrees(mail, truth) for truth in truths):
            yield f"{mail} contradicts {truths[-1]}"
    for step, count in Counter((mail.id, mail.date, mail.step) for mail in mails).items():
        if count > 1:
            yield f"mailed {count} times: {step}"


def truth_at(history, moment):
    return [truth for at, truth in history if at <= moment][-1]


def agrees(mail, truth):
    if truth["over"] or (truth["free"] and not truth["leaving"]):
        return False
    price = f"{truth['cents'] // 100}.{truth['cents'] % 100:02}"
    return (
        mail.to == truth["email"]
        and mail.date == truth["end"].date().isoformat()
        and mail.verb == ("ends" if truth["leaving"] else "renews")
        and mail.amount in (["None"] if truth["leaving"] else ["None", price])
    )
