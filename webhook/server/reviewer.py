"""The reviewer runs in a worker. It decodes a review, runs the engine and encodes the answer."""

import pickle
from contextlib import suppress
from typing import Any

from webhook.cluster.cache.fetching import ObjectFacts
from webhook.cluster.cache.watch_cache import Cache
from webhook.engine.engine import Engine
from webhook.engine.facts.queries import Query, Unknown, namespace_query
from webhook.engine.facts.static import StaticFacts
from webhook.engine.findings import Finding, Result
from webhook.engine.policy.flaws import flaws
from webhook.engine.policy.policy import Policy, describe_policy_error
from webhook.engine.policy.schema import PolicyError
from webhook.engine.review import Review
from webhook.names import API_GROUP
from webhook.objects.kinds import SECRET
from webhook.objects.paths import get
from webhook.server import log
from webhook.server.answers import Answer, CutShort, encode_answer, internal_error_answer
from webhook.server.decoding import Request, decode_request, object_title, review_of
from webhook.server.metrics import increments_for
from webhook.server.refusal import Refusal
from webhook.server.responses import encode_response

_POLICY_KIND = f"policy.{API_GROUP}"
_NO_CLUSTER = StaticFacts()


class Reviewer:
    def __init__(self, engine: Engine, cache: Cache | None) -> None:
        self.engine = engine
        self.cache = cache

    def apply_change(self, change: bytes) -> None:
        """Apply a pickled change of the facts to this worker's copy of the cache."""
        if self.cache:
            self.cache.apply(pickle.loads(change))

    def answer(self, context: bytes, body: bytes) -> bytes:
        """Return the encoded Answer to a review. `context` is its route and fetched facts, pickled.

        Pickle is safe here, because only the server's own processes write or read these bytes.
        """
        try:
            request = decode_request(body)
        except Refusal as refusal:
            message = str(refusal).encode(errors="replace")
            return encode_answer(Answer(message, "refused", refusal.status))
        route, fetched = pickle.loads(context)
        try:
            return encode_answer(self._answer(request, route == "mutate", fetched))
        except MemoryError:
            raise  # The worker exits, and the server reports the review as unfinished.
        except Exception as error:
            return encode_answer(internal_error_answer(request.uid, error))

    def _answer(self, request: Request, is_mutating: bool, fetched: dict[Query, Any]) -> Answer:
        review = review_of(request)
        if review is None:
            return Answer(encode_response(request.uid, Result({})))
        result, missing_queries = self.decide(review, is_mutating, fetched)
        if missing_queries:
            return Answer(missing_queries=pickle.dumps(missing_queries))
        outcome = "patched" if result.patch else "denied" if result.denials else "allowed"
        # An object has no name yet if the API server is to generate one.
        name = review.name or f"{get(review.object, ('metadata', 'generateName')) or ''}*"
        title = object_title(request.kind.kind, review.namespace, name)
        is_secret = review.kind == SECRET
        answer = Answer(encode_response(request.uid, result, title, is_secret), outcome)
        if result.findings or result.unchecked or result.excepted_findings:
            answer.log_lines = log.review_lines(request, review, result)
            answer.increments = increments_for(result)
        unchecked_denials = [entry for entry in result.unchecked if entry.might_have_denied]
        if unchecked_denials and outcome != "denied":
            entry = max(unchecked_denials, key=lambda entry: entry.is_limit)
            reason = "it failed, or passed a limit" if is_secret else entry.reason
            answer.cut_short = CutShort(f"{entry.policy}/{entry.rule}", reason, entry.is_limit)
        return answer

    def decide(
        self, review: Review, is_mutating: bool, fetched: dict[Query, Any]
    ) -> tuple[Result, list[Query]]:
        """Return a result and the queries to fetch. The result is final only if there are none."""
        # Policies never check Policy objects, so that no policy can block its own repair.
        if review.kind == _POLICY_KIND:
            return (Result(review.object) if is_mutating else _check_policy(review, self.cache)), []
        run = self.engine.mutate if is_mutating else self.engine.validate
        if self.cache is None:
            return run(review, _NO_CLUSTER), []
        object_facts = ObjectFacts(self.cache, fetched)
        result = run(review, object_facts)
        if result.patch and review.namespace:
            # A namespace made a moment ago may have a mode label that the cache has yet to see.
            query = namespace_query(review.namespace)
            with suppress(Unknown):
                if not object_facts.answer(query):
                    object_facts.missing.append(query)
        return result, object_facts.queries_to_fetch(result.reads)


def _check_policy(review: Review, cache: Cache | None) -> Result:
    """Deny a Policy object that does not compile, and warn about likely mistakes in others."""
    # A policy that is already broken can still be labelled, and have its finalizers removed.
    if review.old is not None and review.old.get("spec") == get(review.object, ("spec",)):
        return Result(review.object)
    try:
        policy = Policy(review.object)
    except PolicyError as error:
        message = describe_policy_error(error, review.object)
        denial = Finding("trimtab", "compile", "deny", "enforce", error.path, message)
        return Result(review.object, findings=[denial])
    resources = cache.discovery.resources.values() if cache and cache.discovery else ()
    served_kinds = {resource.kind for resource in resources}
    warnings = [
        Finding("trimtab", "flaw", "warn", "enforce", flaw.path, flaw.text)
        for flaw in flaws(policy)
        if flaw.kind not in served_kinds
    ]
    return Result(review.object, findings=warnings)
