// Keeps relative times true, and tells the server the reader's zone.
"use strict";

(() => {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (zone) document.cookie = `zone=${encodeURIComponent(zone)}; path=/; max-age=31536000; samesite=lax`;

  // Expiry is decided by the server's clock, so times count from that and not from this device's.
  let ahead = 0;
  function setClock(root) {
    const stamp = root.querySelector("time[data-now]");
    if (stamp) ahead = Date.parse(stamp.dataset.now) - Date.now();
  }

  // The same words as `relative` in runs/templatetags/quantities.py.
  function relative(seconds, left) {
    const length = Math.trunc(Math.abs(seconds));
    if (seconds <= 0 && left) return "time is up";
    if (seconds <= 0 && length < 10) return "just now";
    const steps = [[60, 1, "s"], [7200, 60, "min"], [172800, 3600, "h"], [Infinity, 86400, "days"]];
    const [, unit, name] = steps.find(([below]) => length < below);
    const words = `${Math.floor(length / unit)} ${name}`;
    return left ? `${words} left` : seconds > 0 ? `in ${words}` : `${words} ago`;
  }

  function tick() {
    const now = Date.now() + ahead;
    for (const time of document.querySelectorAll("time.when")) {
      const words = relative((Date.parse(time.dateTime) - now) / 1000, time.classList.contains("left"));
      const near = time.querySelector(".near");
      if (near.textContent !== words) near.textContent = words;
    }
  }

  document.addEventListener("click", (event) => {
    if (event.target.closest("time.when:not(.both)") && !event.target.closest("a, summary, button, label")) {
      const exact = document.getElementById("exact-times");
      if (exact) exact.checked = !exact.checked;
    }
  });

  setClock(document);
  setInterval(() => document.hidden || tick(), 1000);
  rienda.setClock = setClock;
})();
