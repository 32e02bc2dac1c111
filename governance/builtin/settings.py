"""The settings of a model connection."""

from typing import Literal, Self

from pydantic import Field, model_validator

from governance.connectors.kinds import Settings
from rienda.money import Money

COMPATIBLE = "openai-compatible"

# Apart from the first, these are pydantic-ai's names.
Provider = Literal[
    "openai-compatible",
    "openai",
    "openai-chat",
    "anthropic",
    "alibaba",
    "azure",
    "bedrock",
    "cerebras",
    "cohere",
    "deepseek",
    "fireworks",
    "google",
    "groq",
    "heroku",
    "huggingface",
    "litellm",
    "mistral",
    "moonshotai",
    "nebius",
    "ollama",
    "openrouter",
    "ovhcloud",
    "sambanova",
    "together",
    "vercel",
    "vllm",
    "xai",
    "zai",
]


class ModelSettings(Settings):
    provider: Provider = Field(
        "openai-compatible",
        title="Provider",
        description="Choose openai-compatible for any server that speaks the chat-completions protocol.",
    )
    model: str = Field(
        min_length=1,
        max_length=200,
        title="Model",
        description="As the provider names it. It must be able to call tools.",
    )
    input_price: Money | None = Field(
        None,
        title="Price of a million input tokens",
        description="Leave both prices empty to use the published ones. Enter 0 in both for a free model.",
    )
    output_price: Money | None = Field(None, title="Price of a million output tokens")
    context_tokens: int | None = Field(
        None,
        ge=2000,
        le=10**9,
        title="Context, in tokens",
        description="Set it for a local server: some cut a long conversation short without saying so.",
    )
    reply_tokens: int = Field(
        8192,
        ge=16,
        le=10**6,
        title="Longest reply, in tokens",
        description="This much of a run's budget is set aside for each turn.",
    )
    timeout: int = Field(300, ge=1, le=3600, title="Seconds to wait for a reply")

    @model_validator(mode="after")
    def _has_both_prices(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("Give both prices, or neither")
        return self

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.model}"
