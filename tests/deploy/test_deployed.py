"""Two stacks in one emulated account, deployed by SAM and run by the command.

The tests tell one story, in order. Both stacks hold the same people; only one is resumed.
"""

import json
import re
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import chain
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from forewarn_cli.local.fakes import dns
from forewarn_cli.stack.connection import local_session
from tests.deploy import emulator
from tests.deploy.processes import FOREWARN, eventually, get_json, output_of
from tests.deploy.sam import REGION, environment, sam
from tests.support import settings_text
from tests.test_events import sample

LIVE, STAGING = "forewarn", "staging"  # the first is the name in samconfig.toml
ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"  # where it is about noon
PEOPLE = [  # address, days left, confirmed, locale, status
    ("ann@example.com", 3, "yes", "en", "active"),
    ("jana@example.com", 1, "yes", "de-AT", "active"),
    ("unchecked@example.com", 6, "no", "en", "active"),
    ("lost@nomail.example.com", 3, "no", "en", "active"),
    ("later@example.com", 200, "yes", "en", "active"),
    ("expired@example.com", -2, "yes", "en", "active"),
    ("left@example.com", 3, "yes", "en", "ended"),
]
REMINDERS = [
    ("ann@example.com", "Your Pro subscription ends in 3 days"),
    ("jana@example.com", "Ihr Abonnement Pro endet morgen"),
    ("unchecked@example.com", "Your Pro subscription ends in 6 days"),
]


@pytest.fixture(scope="module")
def aws(project, tmp_path_factory):
    content, folder = project / "layers/content", tmp_path_factory.mktemp("emulator")
    (content / "forewarn.toml").write_text(
        settings_text(reminders={"timezone": ZONE}, validation={"provider": "dns"})
    )
    with emulator.serving(folder) as url, dns.serving(dns.Dns()) as dns_server:
        emulator.adapt(
            project / ".aws-sam/build/template.yaml",
            AWS_ENDPOINT_URL=url,
            CONTENT_PATH=str(content),  # ministack does not mount layers at /opt
            DNS_SERVER=dns_server,
        )
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        client = cache(partial(local_session().client, endpoint_url=url, **keys))
        aws = SimpleNamespace(url=url, project=project, client=client, log=folder / "emulator.log")
        aws.client("sesv2").create_email_identity(EmailIdentity="example.com")
        deploy(aws, LIVE)
        deploy(aws, STAGING, "Architecture=x86_64")
        yield aws


@pytest.fixture(autouse=True)
def show_the_logs_of_a_failure(aws):
    yield
    print(aws.log.read_text("utf-8"), *chain(*logs(aws).values()), sep="\n")


def run_sam(aws, *arguments):
    assert sam(*arguments, folder=aws.project, AWS_ENDPOINT_URL=aws.url) == 0


def deploy(aws, stack, *parameters):
    overrides = ["--parameter-overrides", "AlarmEmail=ops@example.com", *parameters]
    run_sam(aws, "deploy", "--stack-name", stack, "--no-confirm-changeset", *overrides)


def forewarn(aws, *arguments):
    variables = environment(AWS_ENDPOINT_URL=aws.url)
    return json.loads(output_of(FOREWARN, *arguments, "--json", cwd=aws.project, env=variables))


def parts(aws, stack=LIVE):
    found = aws.client("cloudformation").describe_stack_resources(StackName=stack)
    return {r["LogicalResourceId"]: r["PhysicalResourceId"] for r in found["StackResources"]}


def invoke(aws, function, event, stack=LIVE):
    name = parts(aws, stack)[function]
    reply = aws.client("lambda").invoke(FunctionName=name, Payload=json.dumps(event))
    result = json.load(reply["Payload"])
    assert "FunctionError" not in reply, result
    return result


def api_get(aws, route, stack=LIVE, **parameters):
    """ministack makes no routes for an HTTP API, so the function is invoked directly."""
    event = {"routeKey": f"GET {route}", "pathParameters": parameters}
    return invoke(aws, "ApiFunction", event, stack)


def mail(aws):
    accounts = get_json(f"{aws.url}/_ministack/ses/messages")["messages"]
    return [letter for letters in accounts.values() for letter in letters]


def subjects(aws):
    return sorted((to, letter["Subject"]) for letter in mail(aws) for to in letter["To"])


def logs(aws):
    read = aws.client("logs").filter_log_events
    return {
        group: [event["message"] for event in read(logGroupName=name)["events"]]
        for group, name in parts(aws).items()
        if group.endswith("Logs")
    }


def is_idle(aws, stack):
    counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    read = partial(aws.client("sqs").get_queue_attributes, AttributeNames=counts)
    urls = [url for name, url in parts(aws, stack).items() if re.search("(?<!Letter)Queue$", name)]
    return all(set(read(QueueUrl=url)["Attributes"].values()) == {"0"} for url in urls)


def test_the_two_stacks_share_no_resource(aws):
    live, staging = parts(aws), parts(aws, STAGING)
    assert "ScanFunctionEveryMinute" in live
    assert set(live.values()) & set(staging.values()) == {"$default"}  # a name within each API


def test_the_schedule_mails_an_imported_file_once_resumed(aws):
    today, file = datetime.now(ZoneInfo(ZONE)).date(), aws.project / "people.csv"
    file.write_text(
        "email,expires_at,plan,confirmed,locale,status\n"
        + "".join(
            f"{address},{today + timedelta(days)},Pro,{','.join(rest)}\n"
            for address, days, *rest in PEOPLE
        )
    )
    forewarn(aws, "import", file, "--yes", "--stack", STAGING)
    forewarn(aws, "import", file, "--yes")
    invoke(aws, "ScanFunction", sample("scan"))  # as the schedule may, before the owner resumes
    eventually(partial(is_idle, aws, LIVE), "the queues to empty")
    assert mail(aws) == []
    assert forewarn(aws, "resume", "--yes")["was_paused"]

    eventually(lambda: len(mail(aws)) >= len(REMINDERS), "the schedule's mail")
    lost = partial(api_get, aws, "/v1/contacts/{email}", email="lost@nomail.example.com")
    eventually(lambda: json.loads(lost()["body"])["verdict"] == "invalid", "the bad address")
    assert subjects(aws) == REMINDERS


def test_a_mailed_link_unsubscribes_its_reader(aws):
    text = next(letter["BodyText"] for letter in mail(aws) if letter["To"] == ["ann@example.com"])
    token = text.partition("/unsubscribe/")[2].split()[0]
    event = sample("links") | {"pathParameters": {"token": token}}
    assert invoke(aws, "LinksFunction", event)["statusCode"] == 200
    contact = api_get(aws, "/v1/contacts/{email}", email="ann@example.com")
    assert json.loads(contact["body"])["unsubscribed"] == ["reminders"]


def test_an_applications_mail_goes_and_its_delivery_is_recorded(aws):
    assert invoke(aws, "ApiFunction", sample("api"))["statusCode"] == 202
    eventually(lambda: ("ann@example.com", "Hello") in subjects(aws), "the queued mail")
    delivery = sample("feedback")["Records"][0]["body"]  # ministack's SES publishes no events
    aws.client("sns").publish(TopicArn=parts(aws)["FeedbackTopic"], Message=delivery)
    message = partial(api_get, aws, "/v1/messages/{id}", id="hello")
    eventually(lambda: "delivered" in message()["body"], "the delivery to be recorded")


@pytest.mark.parametrize("queue", ["Send", "Validate", "Feedback"])
def test_a_poison_job_reaches_the_dead_letter_queue(aws, queue):
    sqs, urls = aws.client("sqs"), parts(aws)
    sqs.send_message(QueueUrl=urls[f"{queue}Queue"], MessageBody="not a job")
    receive = partial(sqs.receive_message, QueueUrl=urls[f"{queue}DeadLetterQueue"])
    dead = eventually(lambda: receive(MaxNumberOfMessages=10).get("Messages"), "a dead letter")
    assert [letter["Body"] for letter in dead] == ["not a job"]


def test_a_new_stack_holds_its_mail_and_later_scans_repeat_none(aws):
    for stack in (STAGING, LIVE):
        assert invoke(aws, "ScanFunction", sample("scan"), stack).get("Errors", 0) == 0
        eventually(partial(is_idle, aws, stack), "the queues to empty")
    assert subjects(aws) == sorted([*REMINDERS, ("ann@example.com", "Hello")])


def test_every_function_ran_and_logged_no_error_and_no_address(aws):
    for group, lines in logs(aws).items():
        assert lines, group
        assert [line for line in lines if re.search(r"ERROR|Traceback|@\S*example", line)] == []


def test_the_emulator_does_enforce_the_roles(aws):
    ask = partial(api_get, aws, "/v1/subscriptions/{id}", STAGING, id="ann@example.com")
    assert ask()["statusCode"] == 200
    aws.client("iam").delete_role_policy(RoleName=parts(aws, STAGING)["ApiRole"], PolicyName="api")
    assert ask()["statusCode"] == 503


def test_an_update_keeps_the_data_and_does_not_pause(aws):
    deploy(aws, LIVE, "LogRetentionDays=7")
    assert api_get(aws, "/v1/subscriptions/{id}", id="ann@example.com")["statusCode"] == 200
    assert not forewarn(aws, "resume", "--yes")["was_paused"]


def test_deleting_a_stack_keeps_its_people_and_its_link_secret(aws):
    names = parts(aws, STAGING)
    run_sam(aws, "delete", "--stack-name", STAGING, "--region", REGION, "--no-prompts")
    functions = aws.client("lambda").list_functions()["Functions"]
    assert names["ScanFunction"] not in [function["FunctionName"] for function in functions]
    assert aws.client("dynamodb").scan(TableName=names["SubscriptionsTable"])["Count"] == len(
        PEOPLE
    )
    assert aws.client("secretsmanager").get_secret_value(SecretId=names["LinkSecret"])
