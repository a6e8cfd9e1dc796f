"""This module has a worker answer each review in time, and fetches the facts that it lacks."""

import asyncio
import pickle
from collections.abc import Callable
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

from webhook.cluster.cache.fetching import fetch_all
from webhook.cluster.cache.watch_cache import Cache
from webhook.cluster.cache.watched_kind import FactChange
from webhook.engine.engine import Engine
from webhook.engine.facts.queries import Query
from webhook.engine.findings import Result, Unchecked
from webhook.server import log
from webhook.server.answers import Answer, CutShort, decode_answer, internal_error_answer
from webhook.server.decoding import Summary, decode_summary, object_title
from webhook.server.pool import Pool, Unfinished
from webhook.server.refusal import Refusal
from webhook.server.responses import encode_response
from webhook.server.reviewer import Reviewer

# A review and its lookups must end by these shares of the API server's timeout.
_REVIEW_DEADLINE_SHARE = 0.85
_LOOKUP_DEADLINE_SHARE = 0.8
# A review's lookups together may take this share of the timeout, but a user must not wait long.
_LOOKUP_DURATION_SHARE = 0.5
_MAX_LOOKUP_SECONDS = 2.0
# Each review that waits for lookups holds what it has fetched, so their number is limited.
_MAX_FETCHING_PER_NAMESPACE = 8

FailurePolicy: TypeAlias = Literal["Fail", "Ignore"]


class Admission:
    def __init__(self, engine: Engine, cache: Cache | None, worker_bytes: int) -> None:
        self.cache = cache
        # Reviews are refused while this is false, since all would pass, even under `Fail`.
        self.has_policies = True
        # Given a route, an API group, a resource and a namespace, `failure_policy` returns that of
        # the webhook which sends such a request, or None if Trimtab cannot know it.
        self.failure_policy: Callable[[str, str, str, str], FailurePolicy | None] = lambda *_: None
        self._reviewer = Reviewer(engine, cache)
        self._pool = Pool(self._reviewer, worker_bytes)
        self._fetch_slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        if cache:
            cache.listener = self._on_facts_changed

    @property
    def engine(self) -> Engine:
        return self._reviewer.engine

    def use(self, engine: Engine) -> None:
        """Switch to other policies. A review that a worker has begun keeps the old ones."""
        self._reviewer.engine = engine
        self.has_policies = True
        self._pool.replace_workers()
        if self.cache:
            self.cache.follow(engine.needs)

    def close(self) -> None:
        self._pool.close()

    async def answer(self, route: str, body: bytes, started: float, timeout: float) -> Answer:
        """Answer an AdmissionReview, or raise Refusal.

        `started` is when it arrived, by the loop's clock. `timeout` is the API server's.
        """
        if not self.has_policies:
            raise Refusal(503, "Trimtab is starting, and has not loaded its policies. Try again.")
        request = decode_summary(body)
        try:
            answer = await self._run_with_lookups(route, request.namespace, body, started, timeout)
        except Unfinished as error:
            answer = _unfinished_answer(request, error, timeout * _REVIEW_DEADLINE_SHARE)
        except Refusal:
            raise
        except Exception as error:
            answer = internal_error_answer(request.uid, error)
        if cut_short := answer.cut_short:
            policy = self.failure_policy(route, request.group, request.resource, request.namespace)
            if policy == "Fail" or (policy is None and cut_short.is_limit):
                # The API server takes a 500 for a failure of the webhook, and applies its policy.
                answer.status = 500
                answer.body = _failure_message(cut_short).encode()
            if answer.outcome != "error" and (answer.status == 500 or cut_short.is_limit):
                answer.outcome = "unfinished"
        return answer

    async def _run_with_lookups(
        self, route: str, namespace: str, body: bytes, started: float, timeout: float
    ) -> Answer:
        """Run the review in a worker, and again with fetched facts for as long as it lacks any."""
        deadline = started + timeout * _REVIEW_DEADLINE_SHARE
        lookup_deadline = started + timeout * _LOOKUP_DEADLINE_SHARE
        engine = self.engine
        fetched: dict[Query, Any] = {}
        fetch = slot = None
        fetch_until = 0.0
        try:
            while True:
                context = pickle.dumps((route, fetched))
                answer = decode_answer(await self._pool.run(namespace, context, body, deadline))
                if self.engine is not engine:
                    # What was fetched has only the fields that the old policies read.
                    engine = self.engine
                    fetch = None
                    if fetched:
                        fetched.clear()
                        continue
                if not (answer.missing_queries and self.cache):
                    return answer
                if slot is None:
                    slot = await self._acquire_fetch_slot(namespace, lookup_deadline)
                if fetch is None:
                    fetch = self.cache.fetcher()
                    seconds = min(timeout * _LOOKUP_DURATION_SHARE, _MAX_LOOKUP_SECONDS)
                    fetch_until = asyncio.get_running_loop().time() + seconds
                queries = pickle.loads(answer.missing_queries)
                in_time = await fetch_all(
                    queries, fetched, fetch, min(fetch_until, lookup_deadline)
                )
                # An unknown fact never denies, so a review must not pass by being so slow that its
                # lookups get less than their full time.
                if not in_time and fetch_until > lookup_deadline:
                    raise Unfinished(is_late=True)
        finally:
            if slot:
                slot.release()

    async def _acquire_fetch_slot(self, namespace: str, deadline: float) -> asyncio.Semaphore:
        """Acquire and return the namespace's semaphore, which the caller must release."""
        slots = self._fetch_slots.setdefault(
            namespace, asyncio.Semaphore(_MAX_FETCHING_PER_NAMESPACE)
        )
        try:
            async with asyncio.timeout_at(deadline):
                await slots.acquire()
        except TimeoutError:
            raise Unfinished(is_late=True) from None
        return slots

    def _on_facts_changed(self, change: FactChange | None) -> None:
        """Pass a change on to the workers. None means that any fact may have changed."""
        if change is None:
            self._pool.replace_workers()
        else:
            self._pool.send_change(pickle.dumps(change))


def _failure_message(cut_short: CutShort) -> str:
    rule, reason, is_limit = cut_short
    advice = "Try again, and if it stays so, tell whoever runs Trimtab."
    if is_limit and rule:
        advice = "Make the object smaller, or ask whoever runs Trimtab for an exception or a "
        advice += "cheaper rule."
    elif is_limit:
        advice = "It may have waited behind others from its namespace, so try again."
    return f"Trimtab could not finish {rule or 'the review'}: {reason}. {advice}"


def _unfinished_answer(request: Summary, error: Unfinished, seconds: float) -> Answer:
    """Return the answer to a review that crashed its worker or took longer than `seconds`."""
    policy, _, rule = error.rule.partition("/")
    cause = "it crashed, or ran out of memory"
    if error.is_late:
        cause = f"the review ran out of its {seconds:.3g} s"
    place = f", in rule {rule}" if rule else ""
    reason = f"{cause}{place}, so no policy was applied"
    entry = Unchecked(policy or "trimtab", rule, "enforce", "unknown", reason)
    title = object_title(request.kind, request.namespace, request.name)
    fields = {"uid": request.uid, "namespace": request.namespace[:63], "name": request.name[:253]}
    return Answer(
        encode_response(request.uid, Result({}, unchecked=[entry]), title),
        log_lines=[log.line("error", cause, None, **fields, policy=policy, rule=rule)],
        increments=[("rule_errors", (policy, rule))] if policy else [],
        cut_short=CutShort(error.rule, cause, is_limit=True),
    )
