from dataclasses import replace
from datetime import timedelta

import pytest

from tests.stripe import judge, shop, story
from tests.support import at

MAIL = shop.Said(at("06-27 09:00"), "ann@example.com", "sub_1", "3", "2027-06-30", "renews", "1.05")
TRUTH = {"email": MAIL.to, "end": at("06-30 12:00"), "cents": 105}
TRUTH |= dict.fromkeys(["leaving", "over", "free"], False)


def test_no_mail_contradicts_stripe_whatever_becomes_of_its_events(start):
    stack = start(templates=shop.PLAIN_TEMPLATES, **story.SETTINGS)
    complaints, counts = story.play(stack, seed=0, customers=12, fault_rate=0.02)
    assert complaints == []
    assert min(counts[what] for what in (*story.FATES, "stripe", "aws", "amounts")) >= 3


@pytest.mark.parametrize(
    ("mails", "truth", "minutes", "count"),
    [
        ([MAIL], {}, 60, 0),
        ([replace(MAIL, amount="None")], {}, 0, 0),
        ([MAIL], {}, 61, 1),
        ([MAIL, MAIL], {}, 0, 1),
        *(([MAIL], {name: True}, 0, 1) for name in ("leaving", "over", "free")),
        ([MAIL], {"cents": 150}, 0, 1),
        ([MAIL], {"email": "new@example.com"}, 0, 1),
        ([MAIL], {"end": at("07-01 12:00")}, 0, 1),
    ],
)
def test_the_judge_finds_each_kind_of_wrong_mail(mails, truth, minutes, count):
    histories = {"sub_1": [(at("06-01"), TRUTH), (at("06-26"), TRUTH | truth)]}
    fetches = {"sub_1": [MAIL.at - timedelta(minutes=minutes)]}
    assert len(list(judge.complaints(mails, histories, fetches))) == count
