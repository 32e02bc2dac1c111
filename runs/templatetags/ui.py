"""The tags and filters that every template has without loading them. docs/pages.md describes each."""

from django import template

from runs.templatetags import arguments, badges, blocks, differences, fields, quantities, values

register = template.Library()

for module in (arguments, badges, blocks, differences, fields, quantities, values):
    register.tags.update(module.register.tags)
    register.filters.update(module.register.filters)
