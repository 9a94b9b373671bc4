"""A Django site with django-post_office and django-anymail: `fill COUNT`, or `send`."""

import json
import os
import sys
from datetime import timedelta

import django
from django.conf import settings
from django.core.management import call_command

OPTIONS = json.loads(os.environ["SITE_OPTIONS"])


def main() -> None:
    database = {"NAME": "postgres", "USER": "bench", "HOST": "127.0.0.1", "PORT": OPTIONS["port"]}
    settings.configure(
        INSTALLED_APPS=["post_office", "anymail"],
        DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **database}},
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
        POST_OFFICE={
            "BACKENDS": {"default": "anymail.backends.amazon_ses.EmailBackend"},
            "THREADS_PER_PROCESS": OPTIONS["threads"],
            "BATCH_SIZE": OPTIONS["batch_size"],
            "BATCH_DELIVERY_TIMEOUT": 600,
            "MAX_RETRIES": 10,  # or a throttled mail is lost
            "RETRY_INTERVAL": timedelta(),
        },
    )
    django.setup()
    if sys.argv[1] == "send":
        call_command("send_queued_mail", lockfile=OPTIONS["lockfile"])
        return
    from post_office import mail

    call_command("migrate", verbosity=0)
    words = {"sender": "billing@example.com", "subject": "Reminder", "message": "It ends soon."}
    mail.send_many(
        [{"recipients": [f"person{n}@example.com"], **words} for n in range(int(sys.argv[2]))]
    )


if __name__ == "__main__":
    main()
