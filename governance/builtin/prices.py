"""What a model's tokens cost, in the deployment's currency."""

from decimal import Decimal
from typing import Any

from django.conf import settings as deployment

from governance.builtin.settings import COMPATIBLE, ModelSettings
from governance.connectors.kinds import extra
from rienda.money import money

MILLION = 10**6
_LISTED_AS = {"openai-chat": "openai", "bedrock": "aws", "xai": "x-ai"}


def cost(settings: ModelSettings, address: str, usage: Any) -> Decimal | None:
    """The cost of pydantic-ai's `usage`, or None if the price is not known."""
    if settings.input_price is not None and settings.output_price is not None:
        return money(
            (usage.input_tokens * settings.input_price + usage.output_tokens * settings.output_price) / MILLION
        )
    if deployment.RIENDA_CURRENCY != "USD":
        return None
    # The model's name alone is no guide: anyone may serve a model under a well-known name, at any price.
    if settings.provider == COMPATIBLE:
        seller = {"provider_api_url": address}
    else:
        seller = {"provider_id": _LISTED_AS.get(settings.provider, settings.provider)}
    try:
        listed = extra("genai_prices", "models").calc_price(usage, settings.model, **seller).total_price
    except (LookupError, ValueError):
        return None
    # Some models are listed with no price for tokens. Only an admin can say that one is free.
    return money(listed) or None
