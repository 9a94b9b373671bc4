"""The pages behind mailed links. Mail scanners follow links, so only a POST changes anything."""

from dataclasses import dataclass

from forewarn.adapters import contact_store, content, subscription_store, telemetry, tokens
from forewarn.adapters.runtime import Runtime
from forewarn.domain import contact as contacts
from forewarn.domain.address import address_key
from forewarn.domain.contact import Contact
from forewarn.domain.errors import BadInput
from forewarn.domain.mail import Link
from forewarn.domain.values import parse_locale

STOP = "stop"  # also what a one-click POST, which names no action, means
PAGES = (
    *("choose", "stopped", "muted", "restored"),
    *("confirm", "confirmed", "expired"),
    *("damaged", "unavailable"),
)


@dataclass(frozen=True)
class Page:
    status: int
    name: str  # one of PAGES
    link: Link | None = None


def unsubscribe(rt: Runtime, token: str, action: str | None) -> Page:
    """`action` is None for a GET."""
    link = tokens.open_token(rt, token, "unsubscribe")
    if link is None:
        return Page(404, "damaged")
    if action is None:
        opted_out = link.category in contact_store.get(rt, link.email).opted_out
        return Page(200, "stopped" if opted_out else "choose", link)
    if action == STOP:
        contact_store.change(rt, link.email, lambda c: contacts.opt_out(c, link.category, rt.now()))
        page = "stopped"
    elif action == "mute" and (term := link.term):
        contact_store.change(rt, link.email, lambda c: contacts.mute(c, term))
        page = "muted"
    elif action == "undo":
        contact_store.change(rt, link.email, lambda c: _undo(c, link))
        subscription_store.plan_again(rt, link.email)
        page = "restored"
    else:
        return Page(400, "damaged", link)
    telemetry.log(page, contact=address_key(link.email), category=link.category)
    return Page(200, page, link)


def confirm(rt: Runtime, token: str, action: str | None) -> Page:
    link = tokens.open_token(rt, token, "confirm")
    if link is None:
        return Page(404, "damaged")
    if rt.now().timestamp() >= (link.expires or 0):
        return Page(410, "expired", link)
    if action is None:
        return Page(200, "confirm", link)
    contact_store.change(
        rt, link.email, lambda c: contacts.confirm(c, link.email, link.category, rt.now())
    )
    subscription_store.plan_again(rt, link.email)
    telemetry.log("confirmed", contact=address_key(link.email), category=link.category)
    return Page(200, "confirmed", link)


def render(rt: Runtime, page: Page, accept_language: str) -> str:
    locale = (page.link.locale if page.link else None) or _first_language(accept_language)
    language = content.language_of(rt.content, rt.settings, "pages.html", locale)
    values = {
        **content.common_values(rt.settings, language, locale),
        "page": page.name,
        "category": page.link and page.link.category,
        "about_a_renewal": bool(page.link and page.link.term),
    }
    return content.render(rt.content, f"{language}/pages.html", values)


def _undo(contact: Contact, link: Link) -> Contact:
    return contacts.unmute(contacts.undo_opt_out(contact, link.category), link.term)


def _first_language(header: str) -> str | None:
    try:
        return parse_locale(header.split(",")[0].split(";")[0].strip())
    except BadInput:
        return None
