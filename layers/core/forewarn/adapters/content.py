"""The owner's folder: forewarn.toml, and the templates in templates/<language>/."""

import traceback
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forewarn.domain.errors import BadContent
from forewarn.domain.mail import MAX_SUBJECT, Content
from forewarn.domain.settings import Settings, parse_settings
from forewarn.domain.values import one_line

if TYPE_CHECKING:
    from jinja2 import Environment

Folders = tuple[Path, ...]
SHIPPED_LANGUAGE = "en"


def load_settings(folder: Path) -> Settings:
    path = folder / "forewarn.toml"
    try:
        return parse_settings(path.read_text(encoding="utf-8-sig"), str(path))
    except OSError as error:
        raise BadContent(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadContent(f"{path}: not UTF-8 text; save it as UTF-8") from None


def language_of(folders: Folders, settings: Settings, file: str, locale: str | None) -> str:
    """The nearest language that has the file: de-AT, then de, then the configured one."""
    for tag in filter(None, (locale, settings.reminders.locale, SHIPPED_LANGUAGE)):
        parts = tag.split("-")
        for length in range(len(parts), 0, -1):
            if f"{(language := '-'.join(parts[:length]))}/{file}" in template_names(folders):
                return language
    raise BadContent(f"there is no template templates/{settings.reminders.locale}/{file}")


def render_mail(
    folders: Folders, settings: Settings, name: str, locale: str | None, values: Mapping[str, Any]
) -> Content:
    language = language_of(folders, settings, f"{name}.txt", locale)
    values = {**common_values(settings, language, locale), **values}
    stem = f"{language}/{name}"
    subject = one_line(render(folders, f"{stem}.subject.txt", values))[:MAX_SUBJECT]
    if not subject:
        raise BadContent(f"templates/{stem}.subject.txt: the subject is empty")
    values = {**values, "subject": subject}
    has_html = f"{stem}.html" in template_names(folders)
    html = render(folders, f"{stem}.html", values) if has_html else None
    return Content(subject, render(folders, f"{stem}.txt", values), html)


def with_unsubscribe(
    folders: Folders, settings: Settings, wording: Content, locale: str | None, url: str
) -> Content:
    """Add a visible link to each part that does not show it already."""

    def footer(file: str) -> str:
        language = language_of(folders, settings, file, locale)
        values = {**common_values(settings, language, locale), "unsubscribe_url": url}
        return render(folders, f"{language}/{file}", values)

    if url not in wording.text:
        wording = replace(wording, text=f"{wording.text.rstrip()}\n\n{footer('footer.txt')}")
    if (html := wording.html) and url not in html:
        end = max(html.rfind("</body"), html.rfind("</BODY"))
        end = len(html) if end < 0 else end
        wording = replace(wording, html=html[:end] + footer("footer.html") + html[end:])
    return wording


def common_values(settings: Settings, language: str, locale: str | None) -> dict[str, Any]:
    # Dates follow the reader's region only where the wording is in the reader's language.
    regional = next(
        tag
        for tag in (locale, settings.reminders.locale, language)
        if tag and tag.split("-")[0] == language.split("-")[0]
    )
    return {
        "language": language,
        "sender": settings.sender.name or settings.sender.address.rpartition("@")[2],
        "long_date": lambda day: _long_date(day, regional),
    }


def render(folders: Folders, file: str, values: Mapping[str, Any]) -> str:
    try:
        return environment(folders).get_template(file).render(values)
    except Exception as error:
        raise blame(folders, file, error) from error


def blame(folders: Folders, file: str, error: Exception) -> BadContent:
    """The error, with the template and line that caused it."""
    from jinja2 import TemplateError, TemplateNotFound

    place = f"templates/{file}"
    for frame in traceback.extract_tb(error.__traceback__):
        if any(Path(frame.filename).is_relative_to(folder / "templates") for folder in folders):
            place = f"{frame.filename}, line {frame.lineno}"
    if isinstance(error, TemplateNotFound):
        return BadContent(f"{place}: there is no template {error.name}")
    # Jinja's own errors quote the template; any other may quote a reader's data.
    words = error.message if isinstance(error, TemplateError) else type(error).__name__
    return BadContent(f"{place}: {words}")


@cache
def template_names(folders: Folders) -> frozenset[str]:
    return frozenset(environment(folders).list_templates(extensions=["txt", "html"]))


@cache
def environment(folders: Folders) -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

    return Environment(
        loader=FileSystemLoader([folder / "templates" for folder in folders], "utf-8-sig"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


def _long_date(day: date | str, locale: str) -> str:
    from babel import localedata
    from babel.dates import format_date

    names = (locale.replace("-", "_"), locale.split("-")[0], SHIPPED_LANGUAGE)
    known = next(name for name in names if localedata.exists(name))
    return format_date(date.fromisoformat(day) if isinstance(day, str) else day, "long", known)
