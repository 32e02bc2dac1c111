"""A run's steps and checkpoints in full, which its own page only counts and quotes."""

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render

from runs import access
from runs.models import Run, Step
from runs.pages.frame import PageRequest, page
from runs.pages.lookup import position, visible_run
from runs.paging import paginate

PAGE_SIZE = 25


class Search(forms.Form):
    q = forms.CharField(label="Search by name", required=False, max_length=300, widget=forms.SearchInput)


@page
def step_list(request: PageRequest, id: int) -> HttpResponse:
    """`after` is the position of a checkpoint, or 0, and keeps the list to the steps from there to the next one."""
    run, after = visible_run(request, id), position(request, "after")
    steps = run.steps.defer("stored_result", "arguments", "inputs", "resources")
    if after is not None:
        end = run.checkpoints.filter(position__gt=after).order_by("position").values_list("position", flat=True).first()
        steps = steps.filter(position__gt=after, position__lte=end or run.version)
    form = Search(request.GET)
    steps = steps.filter(name__icontains=form.cleaned_data["q"]) if form.is_valid() else steps.none()
    found = paginate(steps, request.GET.get("cursor"), size=PAGE_SIZE)
    changed = _changed_inputs(run, found.items)
    context = {"run": run, "page": found, "after": after, "form": form}
    context["steps"] = [(step, changed.get(step.position)) for step in found.items]
    return render(request, "runs/step_rows.html" if "HX-Request" in request.headers else "runs/steps.html", context)


@page
def step_page(request: PageRequest, id: int, step_id: int) -> HttpResponse:
    run = visible_run(request, id)
    step = access.one(run.steps.all(), pk=step_id)
    same_name = run.steps.filter(name=step.name)
    context = {
        "run": run,
        "step": step,
        "changed": _changed_inputs(run, [step]).get(step.position),
        "earlier": same_name.filter(position__lt=step.position).order_by("position").last(),
        "later": same_name.filter(position__gt=step.position).order_by("position").first(),
        "artifacts": f"/runs/{run.pk}/artifacts/",
    }
    return render(request, "runs/step.html", context)


@page
def checkpoint_page(request: PageRequest, id: int, checkpoint_id: int) -> HttpResponse:
    run = visible_run(request, id)
    checkpoint = access.one(run.checkpoints.all(), pk=checkpoint_id)
    earlier = run.checkpoints.filter(position__lt=checkpoint.position).order_by("position")
    after = earlier.values_list("position", flat=True).last() or 0
    context = {"run": run, "checkpoint": checkpoint, "after": after, "roles": access.roles(request.user, run)}
    return render(request, "runs/checkpoint.html", context | {"currency": settings.RIENDA_CURRENCY})


def _changed_inputs(run: Run, steps: list[Step]) -> dict[int, list[str]]:
    """For each step that ran again, by position: the inputs that differed from the time before."""
    events = run.events.filter(number__in=[step.position for step in steps]).values_list("number", "data")
    return {number: data["changed"] for number, data in events if data.get("changed")}
