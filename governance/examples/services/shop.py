"""A shop's API for orders and refunds, with the faults that real ones have."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from governance.examples.services.web import Refused, Service


@dataclass(frozen=True)
class Order:
    item: str
    paid: str
    # It makes the refund, and then the connection drops.
    loses_reply: bool = False
    # It refunds this much less than it was asked to.
    fee: str = "0"
    # Until the file `parcel-NUMBER` is in the shop's folder.
    in_transit: bool = False


ORDERS = {
    "1001": Order("Desk lamp", "24.00"),
    "1002": Order("Kettle", "39.50", loses_reply=True),
    "1003": Order("Wool blanket", "48.00"),
    "1004": Order("Office chair", "189.00"),
    "1005": Order("Phone case", "9.00", loses_reply=True, fee="1.50"),
    "1006": Order("Notebook", "6.50", in_transit=True),
}


class Shop(Service):
    def answer(self, method: str, path: list[str], query: dict[str, str]) -> Any:
        match method, path:
            case "GET", ["orders", number]:
                return self.order(number)
            case "GET", ["refunds"]:
                return self.records("refunds", reference=query.get("reference", ""))
            case "POST", ["refunds"]:
                return self.refund(*self.body("order", "amount", "reference"))
        raise Refused(404, "There is no such route.")

    def order(self, number: str) -> dict[str, str]:
        order = _find(number)
        refunded = sum((Decimal(item["amount"]) for item in self.records("refunds", order=number)), Decimal("0.00"))
        away = order.in_transit and not (self.folder / f"parcel-{number}").exists()
        parcel = "in transit" if away else "received"
        return {"item": order.item, "paid": order.paid, "refunded": str(refunded), "parcel": parcel}

    def refund(self, number: str, amount: str, reference: str) -> dict[str, Any]:
        order = _find(number)
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,2})?", amount) or Decimal(amount) <= Decimal(order.fee):
            raise Refused(400, f"{amount} is not an amount that can be refunded.")
        sent = Decimal(amount) - Decimal(order.fee)
        made = self.add_record("refunds", {"order": number, "amount": str(sent), "reference": reference})
        if order.loses_reply:
            raise ConnectionAbortedError
        return made


def _find(number: str) -> Order:
    if number not in ORDERS:
        raise Refused(404, f"There is no order {number}.")
    return ORDERS[number]
