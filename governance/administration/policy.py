"""The policy editor. A policy is saved only after its admin has seen what it would have decided differently."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from approvals import policy_file
from approvals.actions import policies
from approvals.models import PolicyVersion
from approvals.policy import Policy
from governance.administration.agent_frame import agent_page
from rienda import canonical
from runs import access
from runs.actors import person
from runs.models import Agent
from runs.pages.frame import PageRequest, act, page
from runs.paging import paginate
from runs.refusals import Invalid, NotFound

TEMPLATE = "administration/policy.html"
EXAMPLE = """\
lease_seconds = 1800
self_approval = false

[tools."{tool}"]
max_uses = 20

[[rules]]
name = "Large amounts"
tool = "{tool}"
amount = {{ above = 500 }}
outcome = "review"
quorum = 2
"""


class Editor(forms.Form):
    text = forms.CharField(
        label="Policy, in TOML",
        required=False,
        strip=False,
        widget=forms.Textarea({"class": "editor", "spellcheck": "false", "autocapitalize": "none", "rows": 16}),
    )
    file = forms.FileField(label="Or upload a file", required=False, widget=forms.FileInput({"accept": ".toml,.txt"}))
    based_on = forms.IntegerField(min_value=0, widget=forms.HiddenInput)


@page("GET", "POST")
def editor(request: PageRequest, name: str) -> HttpResponse:
    agent, context = agent_page(request.user, name, "admin" if request.method == "POST" else "viewer", "policy")
    today = policies.current(agent.pk)
    context |= {
        "today": today,
        "today_text": policy_file.write(today.policy),
        "example": _example(agent),
        "page": paginate(agent.policies.defer("document"), request.GET.get("cursor"), size=10),
    }
    if request.method == "POST":
        return _submit(request, agent, context)
    shown = _version(request, agent)
    text = policy_file.write(shown.policy)
    form = Editor(initial={"text": text, "based_on": today.version})
    return render(request, TEMPLATE, context | {"form": form, "text": text, "shown": shown.version})


@page
def download(request: PageRequest, name: str) -> HttpResponse:
    agent, _ = agent_page(request.user, name, "viewer", "policy")
    shown = _version(request, agent)
    headers = {"Content-Disposition": f'attachment; filename="{agent.name}-policy-{shown.version}.toml"'}
    text = f"# The policy of {agent.name}, version {shown.version}.\n{policy_file.write(shown.policy)}"
    return HttpResponse(text, content_type="application/toml; charset=utf-8", headers=headers)


def _submit(request: PageRequest, agent: Agent, context: dict[str, Any]) -> HttpResponse:
    actor, today, typed = person(request.user), context["today"], request.POST.copy()
    form = Editor(typed, request.FILES)

    def show(status: int = 200, **more: Any) -> HttpResponse:
        return render(request, TEMPLATE, context | {"form": form, "shown": today.version} | more, status=status)

    if not form.is_valid():
        return show(422)
    try:
        if upload := form.cleaned_data["file"]:
            # Into the editor, so that a mistake in it can be put right there.
            typed["text"] = policy_file.decode(upload.read(policy_file.MAX_BYTES + 1))
        policy = policy_file.read(typed.get("text", ""), agent.spec["tools"])
    except Invalid as mistakes:
        for mistake in str(mistakes).splitlines():
            form.add_error(None, mistake)
        return show(422)

    document = policy_file.document(policy)
    seen = canonical.digest([today.version, document])
    if typed.get("save") == seen:
        return act(
            request,
            lambda: policies.save(agent, policy, actor=actor, based_on=form.cleaned_data["based_on"]),
            to=request.path,
            done=lambda saved: f"Version {saved.version} is in force.",
            form=form,
            show=show,
        )
    compared, differences = policies.preview(agent, policy, actor=actor)
    preview = {
        "seen": seen,
        "compared": compared,
        "differences": differences,
        "text": policy_file.write(policy),
        "same": document == policy_file.document(today.policy),
        "overtaken": form.cleaned_data["based_on"] != today.version,
        "unsaved": "save" in typed,
    }
    # The preview compares with today's version, so that is what a save from it replaces.
    typed["based_on"] = str(today.version)
    return show(409 if preview["unsaved"] else 200, preview=preview)


def _version(request: PageRequest, agent: Agent) -> policies.Current:
    if not (number := request.GET.get("version")):
        return policies.current(agent.pk)
    if not (number.isascii() and number.isdecimal() and len(number) < 10):
        raise NotFound
    row = access.one(PolicyVersion.objects.filter(agent=agent), version=int(number))
    return policies.Current(row.version, Policy.model_validate(row.document))


def _example(agent: Agent) -> str:
    changing = (name for name, tool in agent.spec["tools"].items() if tool["risk"] != "read")
    return EXAMPLE.format(tool=next(changing, "TOOL"))
