// Single keys that move about. None of them sends a form.
"use strict";

(() => {
  const off = document.getElementById("keys-off");
  if (!off) return;
  off.checked = document.cookie.split("; ").includes("keys=off");
  off.addEventListener("change", () => {
    document.cookie = `keys=${off.checked ? "off" : "on"}; path=/; max-age=31536000; samesite=lax`;
  });

  function move(step) {
    const link = (row) => (row.matches("a") ? row : row.querySelector("a[href]"));
    const rows = [...document.querySelectorAll("[data-row]")].filter((row) => link(row)?.offsetParent);
    const at = rows.findIndex((row) => row.contains(document.activeElement));
    const row = rows[at < 0 ? 0 : at + step];
    if (row) link(row).focus();
  }

  const KEYS = {
    j: () => move(1),
    k: () => move(-1),
    n: () => document.querySelector("a[data-next]")?.click(),
    t: () => document.getElementById("exact-times").click(),
    "/": () => document.querySelector("[role=search] :is(input:not([type=hidden]), select), [type=search]")?.focus(),
    "?": () => document.getElementById("shortcuts").togglePopover(),
  };

  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=checkbox], [type=radio]), textarea, select");
    if (off.checked || typing || event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
    event.preventDefault();
    KEYS[event.key]();
  });
})();
