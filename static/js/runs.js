// The receipt's print button, and closing a run's "More" menu as any menu closes.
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
})();
