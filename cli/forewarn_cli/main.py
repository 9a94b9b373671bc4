"""The `forewarn` command."""

import logging
import os
import sys
from collections.abc import Callable

import typer
from botocore import exceptions as aws

from forewarn.adapters import telemetry
from forewarn.domain import errors
from forewarn_cli import terminal
from forewarn_cli.commands import files, mail, seeing, switch, trying

COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Try it on this machine": {
        "demo": trying.demo,
        "simulate": trying.simulate,
        "local": trying.local,
        "preview": mail.preview,
    },
    "Subscriptions and people": {
        "read": files.read,
        "import": files.import_file,
    },
    "Run a stack": {
        "pause": switch.pause,
        "resume": switch.resume,
        "resolve": switch.resolve,
        "send": mail.send,
    },
    "See what happens": {
        "status": seeing.status,
        "show": seeing.show,
    },
}

EXPECTED = (
    errors.BadContent,
    errors.BadInput,
    errors.Conflict,
    errors.NotFound,
    errors.TryLater,
    errors.UnreadableItem,
    aws.BotoCoreError,
    aws.ClientError,
    OSError,
)
SIGN_IN = "sign in (`aws configure` or `aws sso login`), or pass --profile or --local"


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Email people before their subscription ends: never twice, never silently lost.\n\n"
        "Exit 0: done. Exit 1: done in part, or a check found a problem. Exit 2: nothing was done.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    for panel, commands in COMMANDS.items():
        for name, command in commands.items():
            app.command(name, rich_help_panel=panel)(command)
    return app


def run(arguments: list[str] | None = None) -> None:
    logging.disable(logging.CRITICAL)  # the steps log JSON for CloudWatch, on standard output
    try:
        build_app()(arguments, prog_name="forewarn")
    except BrokenPipeError:  # as in `forewarn read FILE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except EXPECTED as error:
        terminal.note("error: " + " ".join(explain(error).split("\n")))
        sys.exit(2)
    finally:
        logging.disable(logging.NOTSET)


def explain(error: Exception) -> str:
    """One line with the cause and the remedy."""
    if isinstance(error, aws.ClientError):
        code = error.response["Error"].get("Code", "")
        words = error.response["Error"].get("Message", code)
        if "AccessDenied" in code or "Authoriz" in code:
            return (
                f"AWS refused {error.operation_name}; allow it in IAM, or pass --profile: {words}"
            )
        if "Token" in code or code in ("UnrecognizedClientException", "SignatureDoesNotMatch"):
            return f"AWS does not accept these credentials ({code}); {SIGN_IN}"
        return f"{telemetry.describe(error)}: {words}"
    if isinstance(error, aws.NoRegionError):
        return "no AWS region is set; pass --region, or --local for the local stack"
    if isinstance(error, aws.NoCredentialsError | aws.ProfileNotFound | aws.TokenRetrievalError):
        return f"{error}; {SIGN_IN}"
    if isinstance(error, aws.ConnectionError):
        return f"{error}; check the network and --region"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
