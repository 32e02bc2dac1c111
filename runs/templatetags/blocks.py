"""The containers that pages are put together from. Each is drawn by its namesake in templates/components/."""

from typing import Any

from django import template
from django.template import Context
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString

from runs.templatetags.badges import look_of

register = template.Library()


def _component(name: str, **values: Any) -> SafeString:
    return render_to_string(f"components/{name}.html", values)


@register.simple_block_tag
def card(content: str, title: str = "", note: str = "", id: str = "", flush: bool = False) -> SafeString:
    return _component("card", content=content, title=title, note=note, id=id, flush=flush)


@register.simple_block_tag
def banner(content: str, tone: str = "info", title: str = "", shape: str = "") -> SafeString:
    tone, shape = look_of("", tone, shape)
    return _component("banner", content=content, tone=tone, title=title, shape=shape)


@register.simple_block_tag
def empty(content: str, title: str, shape: str = "inbox") -> SafeString:
    return _component("empty", content=content, title=title, shape=shape)


@register.simple_block_tag
def disclosure(content: str, summary: str, open: bool = False, id: str = "", boxed: bool = False) -> SafeString:
    return _component("disclosure", content=content, summary=summary, open=open, id=id, boxed=boxed)


@register.simple_block_tag
def event(content: str, id: str = "", state: str = "", tone: str = "", shape: str = "") -> SafeString:
    """One item of an `<ol class="timeline">`."""
    tone, shape = look_of(str(state), tone, shape)
    return _component("event", content=content, id=id, tone=tone, shape=shape)


@register.simple_block_tag
def fact(content: str, label: str) -> SafeString:
    """One pair of a `<dl class="facts">`."""
    return format_html("<div><dt>{}</dt><dd>{}</dd></div>", label, content)


@register.simple_tag
def tab(label: str, url: str, current: bool = False, count: int | None = None) -> SafeString:
    return _component("tab", label=label, url=url, current=current, count=count)


@register.simple_tag
def copy(text: str, label: str = "Copy") -> SafeString:
    return _component("copy", text=text, label=label)


@register.simple_tag(takes_context=True)
def pager(context: Context, page: Any, more: str = "Older", first: str = "Newest", name: str = "cursor") -> SafeString:
    """Links to the next and the first page of a `runs.paging.Page`, keeping the filters."""
    request = context["request"]
    query = request.GET.copy()
    paged = any(query.pop(name, []))
    first_url = f"{request.path}?{query.urlencode()}".removesuffix("?") if paged else ""
    query[name] = page.next
    next_url = f"{request.path}?{query.urlencode()}" if page.next else ""
    return _component("pager", first_url=first_url, next_url=next_url, more=more, first=first)
