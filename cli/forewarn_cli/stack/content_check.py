"""Finding faults in a content folder before any reader meets them."""

from collections import defaultdict
from datetime import datetime, timedelta
from itertools import product

from forewarn.adapters import content
from forewarn.adapters.content import Folders
from forewarn.domain.settings import Settings
from forewarn.domain.subscription import Subscription, SubscriptionRecord
from forewarn.usecases import compose
from forewarn.wiring import now

SAMPLE_LINK = "https://example.com/unsubscribe/sample"


def checked_settings(folders: Folders) -> Settings:
    """The folder's settings. Raises BadContent if they, or any template, cannot be used."""
    settings = content.load_settings(folders[0])
    names = sorted(content.template_names(folders))
    for name in names:
        try:
            content.environment(folders).get_template(name)
        except Exception as error:
            raise content.blame(folders, name, error) from None
    languages = [name.partition("/")[0] for name in names if name.endswith("/reminder.txt")]
    for language, renews in product(languages, (False, True)):
        sample = sample_subscription(now(), 3, locale=language, auto_renew=renews)
        compose.reminder(folders, settings, sample, now(), SAMPLE_LINK)
    return settings


def sample_subscription(
    at: datetime, days_left: int, locale: str | None = None, auto_renew: bool = False
) -> SubscriptionRecord:
    subscription = Subscription(
        id="sample",
        email="ann@example.com",
        expires_at=at + timedelta(days=days_left),
        name="Ann",
        plan="Pro",
        locale=locale,
        auto_renew=auto_renew,
        fields=defaultdict(lambda: "1"),  # the owner's own fields are not known here
    )
    return SubscriptionRecord(subscription, at)
