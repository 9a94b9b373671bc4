"""What a function did with one piece of work. The handlers count these as metrics."""

from typing import Literal

Outcome = Literal[
    # The scan and the planners
    "planned",
    "replanning",
    "dispatched",
    "resent",
    # A message
    "sent",
    "skipped",
    "too_late",
    "refused",
    "throttled",
    "failed",
    "unknown",
    # An address check
    "paid_check",
    "free_check",
    "check_blocked",
    "check_unanswered",
    "domain_silent",
    # SES's events
    "event",
    "bounce",
    "complaint",
    # A stream
    "unreadable_row",
    "published",
    # Stripe
    "stripe_read",
    "stripe_failed",
    "stripe_no_address",
    "stripe_unknown",
    "stripe_event_refused",
    "sent_without_look",
    # Anything else
    "stale_write",
    "unreadable_job",
    "damaged",
    "stack_fault",
    "error",
]

# What each scan measures for the alarms.
Gauge = Literal[
    "scans",
    "overdue",
    "backlog",
    "unknown_held",
    "failed_held",
    "stopped",
    "unheard",
    "reminder_stopped",
    "api_stopped",
    "signup_stopped",
    "reputation_risk",
    "silent_sources",
]
