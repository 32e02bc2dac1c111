"""A finished run's receipt, to read, print or download. The page shows only what was signed."""

import json
from collections import defaultdict

from django.http import HttpResponse
from django.shortcuts import render

from rienda import canonical
from runs import access
from runs.models import Receipt
from runs.pages.frame import PageRequest, page
from runs.pages.lookup import ended_by, visible_run


@page
def receipt_page(request: PageRequest, id: int) -> HttpResponse:
    run = visible_run(request, id)
    if not run.finished:
        return render(request, "runs/no_receipt.html", {"run": run}, status=404)
    sealed = access.one(Receipt.objects.all(), run=run).sealed
    approvals = defaultdict(list)
    for approval in sealed["approvals"]:
        approvals[approval["effect"]].append(approval)
    context = {
        "run": run,
        "receipt": sealed,
        "effects": [(effect, approvals[effect["id"]]) for effect in sealed["effects"]],
        "ended_by": ended_by(sealed["ending"]),
        "long_result": sealed["result"] is None and sealed["result_digest"] != canonical.digest(None),
        "artifacts": f"/runs/{run.pk}/artifacts/",
    }
    return render(request, "runs/receipt.html", context)


@page
def receipt_download(request: PageRequest, id: int) -> HttpResponse:
    receipt = access.one(access.of_runs(request.user, Receipt), run__pk=id)
    return HttpResponse(
        json.dumps(receipt.document(), indent=1, ensure_ascii=False) + "\n",
        content_type="application/json",
        headers={"Content-Disposition": f'attachment; filename="receipt-{id}.json"'},
    )
