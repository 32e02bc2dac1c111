"""Runs with a history, and a small reader of the forms and links on a page."""

from decimal import Decimal
from html.parser import HTMLParser

from django.test import Client

from rienda import Denied, NotApplied, Run
from tests.support.shop import Shop, lose_reply

ONE = {"orders": ["1"]}
HOUR = 3600


def clerk(world, shop):
    """An agent that spends, keeps files and cites evidence."""

    @shop.with_tools
    def clerk(run: Run, orders: list[str], ceiling: Decimal = Decimal(50)) -> dict:
        """Refunds the orders that arrived damaged, and writes a report."""

        def price(facts):
            run.spend(cost="0.35", tokens=1200)
            world.take_time(600)
            return min(facts["total"], ceiling)

        for order in orders:
            facts = run.call(f"read:{order}", shop.get_order, order=order)
            amount = run.step(f"price:{order}", price, facts)
            try:
                run.call(f"refund:{order}", shop.refund, order=order, amount=amount)
            except Denied:
                continue
            report = run.artifact(f"report-{order}.md", f"# Order {order}\n\nRefunded {amount}.")
            run.checkpoint(
                f"done:{order}",
                f"Refunded order {order}",
                evidence=[f"read:{order}", f"refund:{order}", report],
                decisions=["The whole order, since the parcel was crushed"],
                depends_on=[f"read:{order}"],
                next="Look at the next order",
            )
        return {"refunded": shop.orders}

    world.add(clerk, lease_seconds=7 * 24 * HOUR)
    return clerk


def eventful(world, shop, run):
    """Takes a `clerk` of four orders through a retry, a denial and a crash, to a refund whose reply is lost."""
    world.work()
    world.skip(2 * HOUR)
    shop.script = [NotApplied("rate_limited", "429 Too Many Requests")]
    world.approve(run)
    world.wait(1)
    world.skip(HOUR)
    world.deny(run, "That order was refunded by hand.")
    world.skip(3 * HOUR)
    world.approve(run, work=False)
    with world.dying_at("after_checkpoint", f"done:{run.contract.input['orders'][2]}"):
        world.work()
    world.outlive_claim()
    shop.script = [lose_reply]
    world.skip(HOUR)
    world.approve(run)
    assert world.state(run) == "blocked: effect_uncertain"


def plain(function, **options):
    return Shop().with_tools(function, name="plain", **options)


class Reader(HTMLParser):
    """A page as a browser without JavaScript would read it."""

    def __init__(self, client, response):
        super().__init__()
        self.client, self.status, self.html = client, response.status_code, response.content.decode()
        self.path = response.request["PATH_INFO"]
        self.address = f"{self.path}?{response.request.get('QUERY_STRING', '')}"
        self.links, self.forms, self._words = [], [], []
        self._form = self._label = self._area = self._select = None
        self._main = False
        self.feed(self.html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        self._main |= tag == "main"
        if not self._main:
            return
        if tag == "form":
            self._form = {"action": given.get("action"), "fields": {}, "buttons": []}
            self.forms.append(self._form)
        elif tag == "a":
            self._label = {"href": given["href"], "text": ""}
            self.links.append(self._label)
        elif self._form is None:
            return
        elif tag == "button":
            self._label = {"sends": {given["name"]: given["value"]} if "name" in given else {}, "text": ""}
            self._form["buttons"].append(self._label)
        elif tag == "input" and (given["type"] not in ("checkbox", "radio") or "checked" in given):
            self._form["fields"].setdefault(given["name"], []).append(given.get("value", ""))
        elif tag == "textarea":
            self._area = self._form["fields"][given["name"]] = [""]
        elif tag == "select":
            self._select = given["name"]
        elif tag == "option" and "selected" in given:
            self._form["fields"][self._select] = [given["value"]]

    def handle_endtag(self, tag):
        self._main &= tag != "main"
        if tag in ("a", "button"):
            self._label = None
        elif tag == "textarea" and self._area:
            self._area[0], self._area = self._area[0].removeprefix("\n"), None
        elif tag == "form":
            self._form = None

    def handle_data(self, data):
        self._words += [data] * self._main
        if self._label is not None:
            self._label["text"] += data
        if self._area is not None:
            self._area[0] += data

    def press(self, label, **typed):
        """Send the form whose button says this, or else follow the link that begins so."""
        for form in self.forms:
            for button in form["buttons"]:
                if button["text"].strip() == label:
                    data = form["fields"] | button["sends"] | typed
                    return Reader(self.client, self.client.post(form["action"] or self.address, data, follow=True))
        # An exact match comes first, so that a banner's button wins over a menu's item.
        links = sorted(self.links, key=lambda link: link["text"].strip() != label)
        href = next((link["href"] for link in links if link["text"].strip().startswith(label)), None)
        assert href, f"Nothing says {label!r} in: {self.text}"
        return Reader(self.client, self.client.get(self.path + href if href[0] == "?" else href, follow=True))


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def read(user, path):
    client = signed_in(user)
    return Reader(client, client.get(path, follow=True))
