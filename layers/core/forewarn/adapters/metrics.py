"""CloudWatch metrics: their names, which owners' alarms depend on, and how they are published."""

from collections.abc import Mapping

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from forewarn.domain.outcomes import Gauge, Outcome

NAMESPACE = "Forewarn"

COUNTERS: Mapping[Outcome, str] = {
    "planned": "Planned",
    "replanning": "Replanning",
    "dispatched": "Dispatched",
    "resent": "Resent",
    "sent": "Sent",
    "skipped": "Skipped",
    "too_late": "TooLate",
    "refused": "Refused",
    "throttled": "Throttled",
    "failed": "Failed",
    "unknown": "Unknown",
    "paid_check": "PaidChecks",
    "free_check": "FreeChecks",
    "check_blocked": "ChecksBlocked",
    "check_unanswered": "ChecksUnanswered",
    "domain_silent": "DomainsSilent",
    "event": "Events",
    "bounce": "Bounces",
    "complaint": "Complaints",
    "unreadable_row": "UnreadableRows",
    "stripe_read": "StripeReads",
    "stripe_failed": "StripeFailures",
    "stripe_no_address": "StripeNoAddress",
    "stripe_unknown": "StripeUnknown",
    "stripe_event_refused": "StripeEventsRefused",
    "sent_without_look": "SentWithoutLook",
    "published": "Published",
    "stale_write": "StaleWrites",
    "unreadable_job": "Unreadable",
    "damaged": "DamagedItems",
    "stack_fault": "StackFaults",
    "error": "Errors",
}
GAUGES: Mapping[Gauge, str] = {
    "scans": "Scans",
    "overdue": "OverdueSeconds",
    "backlog": "BacklogHours",
    "unknown_held": "UnknownHeld",
    "failed_held": "FailedHeld",
    "stopped": "StoppedByGuard",
    "unheard": "EventsMissing",
    "reminder_stopped": "RemindersStopped",
    "api_stopped": "ApiMailStopped",
    "signup_stopped": "SignupsStopped",
    "reputation_risk": "ReputationAtRisk",
    "silent_sources": "SilentSources",
}


def publish(counts: Mapping[Outcome, int], gauges: Mapping[Gauge, float] = {}) -> dict[str, float]:
    """Returns the figures. Call from the main thread: Powertools' metrics have no lock.

    A zero is not published, since a metric is billed for each hour in which it has a value.
    """
    values: dict[str, float] = {COUNTERS[name]: count for name, count in counts.items() if count}
    values |= {GAUGES[name]: value for name, value in gauges.items()}
    if above_zero := {name: value for name, value in values.items() if value}:
        metrics = EphemeralMetrics(namespace=NAMESPACE)
        for name, value in above_zero.items():
            metrics.add_metric(name, MetricUnit.Count, value)
        metrics.flush_metrics()
    return values
