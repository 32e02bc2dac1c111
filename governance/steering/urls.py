from django.urls import path

from governance.steering import controls, delegating, effect_page, overview, run_page
from runs.pages import artifacts, receipts, run_list, steps

urlpatterns = [
    path("overview", overview.overview),
    path("overview/seen", overview.mark_seen),
    path("runs", run_list.run_list),
    path("runs/new", delegating.start),
    path("runs/new/authority", delegating.authority_preview),
    path("runs/<int:id>", run_page.run_page),
    path("runs/<int:id>/seen", overview.mark_seen),
    path("runs/<int:id>/contract", run_page.contract_page),
    path("runs/<int:id>/amend", delegating.amend),
    path("runs/<int:id>/pause", controls.pause),
    path("runs/<int:id>/resume", controls.resume),
    path("runs/<int:id>/cancel", controls.cancel),
    path("runs/<int:id>/fail", controls.fail),
    path("runs/<int:id>/accept", controls.accept),
    path("runs/<int:id>/answer", controls.answer),
    path("runs/<int:id>/migrate", controls.migrate),
    path("runs/<int:id>/rewind", controls.rewind),
    path("runs/<int:id>/steps", steps.step_list),
    path("runs/<int:id>/steps/<int:step_id>", steps.step_page),
    path("runs/<int:id>/checkpoints/<int:checkpoint_id>", steps.checkpoint_page),
    path("runs/<int:id>/receipt", receipts.receipt_page),
    path("runs/<int:id>/receipt.json", receipts.receipt_download),
    path("runs/<int:id>/artifacts", artifacts.artifact_list),
    path("runs/<int:id>/artifacts/<slug:sha256>", artifacts.preview),
    path("runs/<int:id>/artifacts/<slug:sha256>/download", artifacts.download),
    path("runs/<int:id>/artifacts/<slug:sha256>/image", artifacts.image),
    path("artifacts/<slug:sha256>", artifacts.find),
    path("effects/<int:id>", effect_page.effect_page),
    path("effects/<int:id>/resolve", effect_page.resolve),
    path("effects/<int:id>/look", effect_page.look_again),
    path("effects/<int:id>/undo", effect_page.undo),
]
