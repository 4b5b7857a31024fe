"""From a request to its reply: faults, authentication, routing and the record."""

import logging
import threading
import time
import uuid
from typing import Any
from urllib.parse import parse_qsl, unquote

import msgspec

from dashboard.simulator.account import Account
from dashboard.simulator.errors import ServiceError
from dashboard.simulator.formats import http_date
from dashboard.simulator.record import Exchange
from dashboard.simulator.routes import management, prices, storage
from dashboard.simulator.service.auth import authenticate
from dashboard.simulator.service.messages import BATCH_ROUTES, VERSIONS, Handler, Request, Response, ServerCache, entity

BODY_LIMIT = 1 << 20
# The services beside Batch, which authenticate in their own ways.
OTHER_ROUTES: dict[str, Handler] = {**management.ROUTES, "GET /api/retail/prices": prices.list_prices}
logger = logging.getLogger(__name__)


class FrontEnd:
    def __init__(self, account: Account, latency: float) -> None:
        self.account = account
        self.latency = latency
        self.stopping = threading.Event()
        self._cache = ServerCache()

    def handle(self, method: str, target: str, headers: dict[str, str], content: bytes) -> Response | None:
        """Answer a request. Return None if the connection is to be dropped unanswered."""
        account, faults = self.account, self.account.faults
        request = self._receive(method, target, headers, content)
        exchange = request.exchange
        if faults.down or faults.take("lose_request", exchange):
            exchange.fault = exchange.fault or "down"
            return None
        self._wait(self.latency, "stall", exchange)
        with account.timeline.moment():
            began = time.perf_counter()
            if "host" in headers:
                account.url = f"http://{headers['host']}"
            reply = self._answer(request)
            exchange.server_seconds = time.perf_counter() - began
        reply.headers |= {"Date": http_date(account.clock.now() + faults.clock_skew), "request-id": request.id}
        if headers.get("return-client-request-id", "").lower() == "true" and "client-request-id" in headers:
            reply.headers["client-request-id"] = headers["client-request-id"]
        self._wait(0, "stall_after", exchange)
        if faults.take("lose_reply", exchange):
            return None
        has_body = method != "HEAD" and reply.status != 304
        size = int(reply.headers.setdefault("Content-Length", str(len(reply.body) if reply.status != 304 else 0)))
        exchange.status, exchange.reply_bytes = reply.status, size if has_body else 0
        reply.cut = bool(exchange.reply_bytes and faults.take("cut_body", exchange))
        if not has_body:
            reply.body, reply.chunks = b"", None
        return reply

    def _receive(self, method: str, target: str, headers: dict[str, str], content: bytes) -> Request:
        path, _, query = target.partition("?")
        if authorization := headers.get("authorization", ""):
            headers["authorization"] = authorization.partition(" ")[0]
        try:
            body = msgspec.json.decode(content) if content else None
        except (ValueError, msgspec.DecodeError, RecursionError):
            body = content
        now = self.account.clock.now()
        exchange = Exchange(now, time.time(), method, unquote(path), dict(parse_qsl(query)), headers, body)
        self.account.record.add(exchange)
        return Request(self.account, self._cache, exchange, str(uuid.uuid4()), path, query, authorization, content)

    def _wait(self, seconds: float, fault_kind: str, exchange: Exchange) -> None:
        if fault := self.account.faults.take(fault_kind, exchange):
            seconds += fault.amount
        if seconds:
            self.stopping.wait(seconds)

    def _answer(self, request: Request) -> Response:
        faults, exchange = self.account.faults, request.exchange
        try:
            if (fault := faults.take("refuse", exchange)) and fault.error:
                return _refuse(request, fault.error)
            if self.account.serves_storage and exchange.path.startswith("/storage/"):
                return storage.get_blob(request)
            reply = _route(request, OTHER_ROUTES) or self._batch(request)
        except ServiceError as error:
            return _refuse(request, error)
        except Exception:
            logger.exception("The simulator failed on %s %s", exchange.method, exchange.path)
            return _refuse(request, ServiceError("InternalError"))
        exchange.took_effect = not (request.is_read or exchange.path.endswith("/evaluateautoscale"))
        if (fault := faults.take("error_after", exchange)) and fault.error:
            return _refuse(request, fault.error)
        return reply

    def _batch(self, request: Request) -> Response:
        headers, faults = request.headers, self.account.faults
        if "content-length" not in headers and request.exchange.method in ("POST", "PUT", "PATCH"):
            raise ServiceError("MissingContentLengthHeader")
        if len(request.content) > BODY_LIMIT:
            raise ServiceError("RequestBodyTooLarge", MaxLimit=str(BODY_LIMIT))
        authenticate(request)
        if not request.version:
            raise ServiceError("MissingRequiredQueryParameter", QueryParameterName="api-version")
        if request.version not in VERSIONS:
            raise ServiceError("UnsupportedRequestVersion", Reason=f"Supported versions: {', '.join(VERSIONS)}")
        if faults.validate:
            try:
                faults.validate(request.exchange)
            except Exception as violation:
                faults.violations.append(violation)
                raise ServiceError("InvalidRequestBody", Reason=str(violation)) from violation
        if reply := _route(request, BATCH_ROUTES):
            return reply
        raise ServiceError("InvalidUri")


def _route(request: Request, routes: dict[str, Handler]) -> Response | None:
    segments = [unquote(part) for part in request.raw_path.replace("certificates(", "certificates/(").split("/")]
    if len(segments) > 6 and segments[5] == "files":
        segments[6:] = ["/".join(segments[6:])]  # The URLs in listings leave a file's slashes unencoded.
    path_exists = False
    for pattern, handler in routes.items():
        method, template = pattern.split()
        if template.count("/") != len(segments) - 1:
            continue
        parts = list(zip(template.split("/"), segments, strict=True))
        if all(part.startswith("{") or part == segment.lower() for part, segment in parts):
            if method == request.exchange.method:
                return handler(request, *_arguments(request.account, parts))
            path_exists = True
    if path_exists:
        raise ServiceError("UnsupportedHttpVerb")
    return None


def _arguments(account: Account, parts: list[tuple[str, str]]) -> list[Any]:
    """Look up the resource that a path names, as `route` describes."""
    found: Any = account
    texts = [segment for part, segment in parts if part == "{}"]
    for part, segment in parts:
        if part.startswith("{") and part != "{}":
            found = getattr(found, f"{part.strip('{}')}s").find(segment)
    return texts if found is account else [found, *texts]


def _refuse(request: Request, error: ServiceError) -> Response:
    request.exchange.code = error.code
    body = error.wire(request.id, request.account.timeline.now)
    reply = entity(request, "Microsoft.Azure.Batch.Protocol.Entities.Container.errors", body, error.status)
    if error.retry_after is not None:
        reply.headers["Retry-After"] = str(error.retry_after)
    return reply
