from dataclasses import replace

import pytest

from tests.faults import story as stories
from tests.faults.judge import judge


def played(start, seed, on_unknown, fault_rate, readers=30):
    stack = start(
        stories.START,
        templates=stories.TEMPLATES,
        reminders={"days_before": stories.STEPS},
        delivery={"on_unknown": on_unknown},
    )
    return stack, stories.play(stack, seed, readers, days=15, fault_rate=fault_rate)


@pytest.mark.parametrize(("seed", "on_unknown", "rate"), [(1, "hold", 0.03), (2, "resend", 0.02)])
def test_the_promises_hold_through_weeks_of_faults(start, seed, on_unknown, rate):
    stack, story = played(start, seed, on_unknown, rate)
    found = judge(stack, story)

    told = f"seed {seed}: {found}"
    assert found.duplicates == found.wrong == found.unaccounted == [], told
    assert found.missing == (found.held if on_unknown == "hold" else []), told
    assert found.mails > 40, told
    kinds = ("overlap", "die_before", "die_after", "lose_reply", "throttle", "repeated", "lost")
    for kind in (*kinds, "lag", "in_flight"):
        assert any(name.endswith(kind) for name in story.faults), f"seed {seed}: no {kind}"


def test_the_judge_notices_a_duplicate_a_loss_and_a_wrong_mail(start):
    stack, story = played(start, 3, "hold", fault_rate=0, readers=6)
    clean = judge(stack, story)
    assert clean.duplicates == clean.missing == clean.wrong == clean.unaccounted == []
    first, *others = stack.ses.mail

    stack.ses.mail = [first, *others, first]
    assert len(judge(stack, story).duplicates) == 1
    stack.ses.mail = others
    assert len(judge(stack, story).missing) == len(judge(stack, story).unaccounted) == 1
    stack.ses.mail = [replace(first, to="stranger@example.com"), *others]
    assert len(judge(stack, story).wrong) == 1
