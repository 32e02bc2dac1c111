"""Reading a page as a browser without JavaScript would."""

import html
import re
from html.parser import HTMLParser


def words(response, status=200):
    """The text of the page's main part."""
    assert response.status_code == status, response.text.partition("<main")[2][:1500]
    main = response.text.partition("<main")[2].partition(">")[2].partition("</main>")[0] or response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</(dt|dd|td)>", " ", main))).split())


def rows(response):
    return re.findall(r'id="([a-z]+-\d+)" data-row', response.text)


def link(response, attribute):
    """The address of the first link that has this attribute after its `href`."""
    found = re.search(rf'href="([^"]*)" {attribute}', response.text)
    return found and html.unescape(found[1])


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.open = {}, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input" and "name" in given and ("checked" in given or given["type"] not in ("radio", "checkbox")):
            self.values[given["name"]] = given.get("value", "")
        elif tag in ("select", "textarea"):
            self.open = given.get("name")
        elif tag == "option" and ("selected" in given or self.open not in self.values):
            self.values[self.open] = given["value"]

    def handle_data(self, data):
        if self.lasttag == "textarea" and self.open:
            self.values[self.open] = re.sub(r"\r\n?|\n", "\r\n", data.removeprefix("\n"))

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None


def fields(response):
    """What the page's forms would send, untouched."""
    parser = _Fields()
    parser.feed(response.text)
    return parser.values
