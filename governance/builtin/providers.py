"""A model connection, reached through pydantic-ai. Messages go in and out as that library's JSON."""

import inspect
import threading
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pydantic

from governance.builtin import prices
from governance.builtin.settings import COMPATIBLE, ModelSettings
from governance.connectors.kinds import extra
from rienda import Connection, NotApplied, values
from rienda.failures import cause_of_status, describe
from rienda.loop import resolve
from runs.secrets import scrub

Message = dict[str, Any]

# Without a key a client would take one from the environment, and send it to this connection's address.
_NO_KEY = "no-key"
_ADDRESS_PARAMETERS = ("base_url", "azure_endpoint", "api_base")
_NEED_ADDRESS = frozenset({COMPATIBLE, "azure", "bedrock", "litellm", "ollama", "vllm"})
_UNSENT = frozenset({"ConnectError", "ConnectTimeout", "PoolTimeout", "UnsupportedProtocol", "LocalProtocolError"})
# Threads that import these libraries at the same moment can be handed half-made modules.
_loading = threading.Lock()


class TooLong(NotApplied):
    """The request does not fit the model's context."""


class ReplyLost(NotApplied):
    """The request was sent and no usable reply came, so the provider may charge for it."""


@dataclass(frozen=True)
class Reply:
    message: Message
    # None if the server reported no usage.
    tokens: int | None
    cost: Decimal | None


class Model:
    def __init__(self, connection: Connection) -> None:
        self.name, self._address = connection.name, connection.address
        try:
            self.settings = ModelSettings.model_validate(dict(connection.settings))
        except pydantic.ValidationError:
            raise NotApplied("bug", f"Connection {self.name} is not a model connection.") from None
        key = connection.secrets.get("api_key", "").strip() or _NO_KEY
        with _loading:
            self._client = _client(self.settings.provider, self.settings.model, self._address, key)
            self.context: int | None = self.settings.context_tokens or self._client.context_window
        self.reply_tokens = min(self.settings.reply_tokens, self.context // 4 if self.context else 10**9)

    def cost(self, input_tokens: int, output_tokens: int) -> Decimal | None:
        from pydantic_ai.usage import RequestUsage

        usage = RequestUsage(input_tokens=input_tokens, output_tokens=output_tokens)
        return prices.cost(self.settings, self._address, usage)

    def request(self, messages: list[Message], tools: list[dict[str, Any]]) -> Reply:
        """One request, never retried here. Raises `NotApplied` with the cause."""
        from pydantic_ai.direct import model_request
        from pydantic_ai.messages import ModelMessagesTypeAdapter
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.tools import ToolDefinition

        timeout = self.settings.timeout
        # Strict mode would rewrite or refuse many real schemas, and Rienda validates arguments anyway.
        offered = [ToolDefinition(**tool, strict=False) for tool in scrub(tools)]
        asking = model_request(
            self._client,
            ModelMessagesTypeAdapter.validate_python(scrub(messages)),
            model_settings={
                "max_tokens": self.reply_tokens,
                "timeout": timeout,
                "request_timeout": timeout,
                "max_retries": 0,
            },
            model_request_parameters=ModelRequestParameters(function_tools=offered),
            instrument=False,
        )
        try:
            response = resolve(asking)
        except Exception as error:
            raise self._failure(error) from None
        [message] = scrub(ModelMessagesTypeAdapter.dump_python([response], exclude_none=True))
        del message["usage"]
        usage = response.usage
        if usage.input_tokens <= 0 or usage.output_tokens <= 0:
            return Reply(message, None, None)
        return Reply(message, usage.total_tokens, prices.cost(self.settings, self._address, usage))

    def _failure(self, error: Exception) -> NotApplied:
        from pydantic_ai import exceptions

        chain: list[BaseException] = [error]
        while (inner := chain[-1].__cause__ or chain[-1].__context__) and inner not in chain:
            chain.append(inner)
        status = getattr(error, "status_code", None)
        if isinstance(status, int):
            body = getattr(error, "body", None) or ""
            body = body.get("error", body) if isinstance(body, dict) else body
            said = (
                f"Model {self.name} answered {status}: {body.get('message', body) if isinstance(body, dict) else body}"
            )
        else:
            said = f"Model {self.name} gave no usable reply: {describe(error)}"
        if isinstance(error, exceptions.ModelContextWindowExceededError) or status == 413:
            return TooLong("bug", said)
        if isinstance(error, exceptions.ModelQuotaExceededError | exceptions.ModelAuthenticationError):
            return NotApplied("unauthorized", said)
        if isinstance(status, int):
            cause: Any = cause_of_status(status)
            # A request that the provider refuses is for a person: the model cannot mend what it never saw.
            wait = getattr(error, "retry_after", None)
            return NotApplied("bug" if cause == "invalid_input" else cause, said, retry_after=wait)
        if isinstance(error, exceptions.UserError):
            return NotApplied("bug", said)
        if any(type(link).__name__ in _UNSENT for link in chain):
            return NotApplied("unavailable", f"Model {self.name} cannot be reached: {describe(chain[-1])}")
        return ReplyLost("timeout" if "Timeout" in type(error).__name__ else "unavailable", said)


def storable(message: Message) -> Message:
    """A reply as plain JSON, with U+FFFD for what a database cannot hold."""
    plain: Message = values.plain(values.salvage(message)[0])
    return plain


@lru_cache(maxsize=32)
def _client(provider: str, model: str, address: str, key: str) -> Any:
    """Kept, so that its HTTP connections are reused."""
    models = extra("pydantic_ai.models", "models")
    extra("pydantic_ai.direct", "models")
    from pydantic_ai.exceptions import UserError
    from pydantic_ai.providers import infer_provider_class

    if provider in _NEED_ADDRESS and not address:
        raise NotApplied("bug", f"The provider {provider} needs the server's address.")
    try:
        if provider == COMPATIBLE:
            return _compatible(model, address, key)
        kind: Any = infer_provider_class(provider)
        arguments = {"api_key": key}
        if address:
            accepted = [name for name in _ADDRESS_PARAMETERS if name in inspect.signature(kind.__init__).parameters]
            if not accepted:
                raise NotApplied("bug", f"The provider {provider} takes no address. Leave it empty.")
            arguments[accepted[0]] = address
        return models.infer_model(f"{provider}:{model}", lambda _: kind(**arguments))
    except (ImportError, UserError) as error:
        raise NotApplied("bug", f"The provider {provider} cannot be used: {error}") from None


def _compatible(model: str, address: str, key: str) -> Any:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    # Some local servers ignore the newer `max_completion_tokens`, and the budget relies on the limit.
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
    server = OpenAICompatibleProvider(COMPATIBLE, base_url=address, api_key=key, profile=profile)
    return OpenAIChatModel(model, provider=server)
