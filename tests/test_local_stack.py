import threading

from forewarn_cli.local import lambdas, runner
from tests.support import api, once, queue_mail


def test_on_the_real_clock_the_api_answers_while_a_worker_waits(start):
    stack, answers = start(now=None), []

    def ask():
        answers.append(api(stack, "GET", "/v1/messages/ann")[1]["state"])
        with stack.turn:
            stack.turn.notify()  # so that the worker's wait ends now

    def wait_like_a_worker():
        threading.Thread(target=ask).start()
        lambdas.give_way(stack, 60)

    queue_mail(stack)
    once(stack, lambda call: call.action == "ses:SendEmail", wait_like_a_worker)
    runner.drain(stack)
    assert (answers, len(stack.ses.mail)) == (["sending"], 1)
