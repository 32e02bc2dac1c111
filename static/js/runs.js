// A receipt's print button, a run's "More" menu, and keeping an open list of steps up to date.
"use strict";

(() => {
  document.getElementById("print")?.addEventListener("click", () => window.print());

  const openMenu = () => document.querySelector("details.more[open]");

  document.addEventListener("click", (event) => {
    if (!openMenu()?.contains(event.target)) openMenu()?.removeAttribute("open");
  });

  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    openMenu()?.querySelector("summary").focus();
    openMenu()?.removeAttribute("open");
  });

  const listed = new WeakMap();
  document.addEventListener("toggle", ({ target }) => listed.set(target, target.dataset.steps), true);

  // A list that is being read stays still: one with the pointer or the focus in it, or with earlier pages loaded.
  document.addEventListener("rienda:updated", () => {
    for (const details of document.querySelectorAll("details[data-steps][open]")) {
      const list = details.querySelector("[data-keep]");
      const inUse = list.matches(":hover, :focus-within") || list.querySelectorAll(".rows").length > 1;
      if (inUse || listed.get(details) === details.dataset.steps) continue;
      listed.set(details, details.dataset.steps);
      htmx.trigger(list, "refresh");
    }
  });
})();
