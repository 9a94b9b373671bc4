"""What the words in a column of statuses say about a subscription."""

from collections.abc import Mapping

from forewarn.domain.cells.text import FLAGS, NOTHING, fold, trimmed
from forewarn.domain.errors import BadInput
from forewarn.domain.values import quote

_TRIAL = ("trial", "trialing", "trialling", "intrial", "ontrial", "freetrial")
_PAYMENT_FAILED = ("pastdue", "paymentfailed")


def meanings(active: str, ended: str) -> dict[str, str]:
    return dict.fromkeys(active.split(), "active") | dict.fromkeys(ended.split(), "ended")


# "Cancelled" is left out: some systems mean that it has ended, others that it will not renew.
STATUSES = meanings(
    "active current running live nonrenewing empty",
    "ended expired inactive lapsed terminated closed",
) | dict.fromkeys([*_TRIAL, *_PAYMENT_FAILED], "active")
YES_OR_NO_STATUSES = {
    fold(word): "active" if flag else "ended" for word, flag in FLAGS.items() if word not in NOTHING
}


def status_word(cell: str) -> str:
    return "empty" if trimmed(cell).lower() in NOTHING else fold(cell)


def read_status(known: Mapping[str, str], cell: str) -> str:
    status = known.get(status_word(cell))
    if status is None:
        raise BadInput(f"{quote(cell)} does not say whether the subscription still runs")
    return status


def status_flags(word: str) -> dict[str, bool]:
    return {"trial": word in _TRIAL, "payment_failed": word in _PAYMENT_FAILED}
