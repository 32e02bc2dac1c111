"""Django forms, with labels, help and errors tied to their controls."""

from typing import Any

from django import template
from django.forms import BaseForm, BoundField
from django.utils.safestring import SafeString, mark_safe

from runs.typed import MomentInput

register = template.Library()


@register.inclusion_tag("components/field.html")
def field(bound: BoundField, label: str = "") -> dict[str, Any]:
    return {"bound": bound, "label": label or bound.label}


@register.inclusion_tag("components/errors.html")
def errors(*forms: BaseForm) -> dict[str, Any]:
    """Why the forms were refused, with a link to each field at fault."""
    refused = [form for form in forms if form and form.errors]
    return {
        "causes": [cause for form in refused for cause in form.non_field_errors()],
        "faults": [bound for form in refused for bound in form if bound.errors],
    }


@register.inclusion_tag("components/fields.html")
def fields(form: BaseForm, summary: bool = True) -> dict[str, Any]:
    """Every field of the form, below its errors unless `summary` is off."""
    return {"form": form, "summary": summary}


@register.inclusion_tag("components/filters.html", takes_context=True)
def filters(context: template.Context, form: BaseForm) -> dict[str, Any]:
    """A form as a bar of filters that live in the address."""
    request = context["request"]
    for each in form.fields.values():
        if isinstance(each.widget, MomentInput):
            each.widget.attrs["placeholder"] = "3d ago"
    active = any(request.GET.get(bound.html_name) for bound in form.visible_fields())
    return {"form": form, "path": request.path, "active": active}


@register.simple_tag
def no_enter() -> SafeString:
    """First in a decision's form. Enter in a field presses a form's first button, and this one is disabled."""
    return mark_safe('<button type="submit" disabled hidden></button>')
