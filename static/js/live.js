// Polls with htmx, and brings the page's [data-live] regions up to date from the answer.
"use strict";

(() => {
  const HIDDEN_PAUSE = 20000;
  const ROWS = "[data-row][id]";
  const heldButton = document.getElementById("held");
  const stale = document.getElementById("stale");
  const held = new Map();
  const failing = new Set();
  const lastHeard = new Map();
  const loaded = Date.now();

  const isPoll = (element) => element.hasAttribute?.("data-poll");
  const rowIds = (region) => [...region.querySelectorAll(ROWS)].map((row) => row.id);

  function spoken(element) {
    const copy = element.cloneNode(true);
    copy.querySelectorAll("time").forEach((time) => time.remove());
    return copy.textContent.replace(/\s+/g, " ").trim();
  }

  function replace(region, fresh) {
    rienda.morph(region, fresh);
    htmx.process(region);
  }

  // Rows never move under the pointer: they change in place, and additions and removals wait to be asked for.
  function updateRows(region, fresh) {
    const [shown, wanted] = [rowIds(region), rowIds(fresh)];
    held.delete(region);
    if (!shown.length || shown.join() === wanted.join()) return replace(region, fresh);
    for (const row of region.querySelectorAll(ROWS)) {
      const newer = fresh.querySelector(`#${CSS.escape(row.id)}`);
      if (newer) replace(row, newer);
      else row.classList.add("gone");
    }
    held.set(region, { fresh, added: wanted.filter((id) => !shown.includes(id)).length });
  }

  function offerHeld() {
    const added = [...held.values()].reduce((sum, change) => sum + change.added, 0);
    const label = !held.size ? "" : added ? `${added} new` : "Update the list";
    if (label && label !== heldButton.textContent) rienda.announce(label);
    heldButton.textContent = label;
    heldButton.hidden = !label;
  }

  heldButton.addEventListener("click", () => {
    const [first] = held.keys();
    held.forEach(({ fresh }, region) => replace(region, fresh));
    held.clear();
    offerHeld();
    first?.querySelector(`${ROWS} a[href], a${ROWS}`)?.focus();
  });

  function showCount(count) {
    document.querySelectorAll("[data-inbox-count]").forEach((badge) => (badge.textContent = count || ""));
    document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
  }

  function update(poll, html) {
    const answer = new DOMParser().parseFromString(html, "text/html");
    const newer = answer.getElementById(poll.id);
    const announced = () => [...document.querySelectorAll("[data-announce]")].map(spoken);
    const before = announced();
    rienda.setClock(answer);
    for (const region of document.querySelectorAll("[data-live][id]")) {
      const fresh = answer.getElementById(region.id);
      if (fresh) (region.dataset.live === "rows" ? updateRows : replace)(region, fresh);
    }
    offerHeld();
    announced().filter((text) => text && !before.includes(text)).forEach(rienda.announce);
    if (newer?.dataset.count) showCount(Number(newer.dataset.count));
    if (newer) poll.dataset.poll = newer.dataset.poll;
    else poll.remove();
    document.dispatchEvent(new CustomEvent("rienda:updated"));
  }

  function report(poll, answered) {
    if (answered) {
      lastHeard.set(poll, Date.now());
      failing.delete(poll);
    } else failing.add(poll);
    if (failing.size && stale.hidden) {
      const since = new Date(Math.min(...[...failing].map((each) => lastHeard.get(each) ?? loaded)));
      stale.textContent = `Not updated since ${since.toLocaleTimeString("en-GB", { timeStyle: "short" })}`;
      rienda.announce(stale.textContent);
    }
    stale.hidden = !failing.size;
  }

  document.addEventListener("htmx:configRequest", ({ detail }) => {
    if (isPoll(detail.elt)) detail.headers["Rienda-Version"] = detail.elt.dataset.poll;
    if (detail.verb !== "get") detail.headers["X-CSRFToken"] = document.body.dataset.csrf;
  });

  document.addEventListener("htmx:beforeRequest", (event) => {
    const poll = event.detail.elt;
    const rested = Date.now() - (lastHeard.get(poll) ?? loaded) > HIDDEN_PAUSE;
    if (isPoll(poll) && document.hidden && !rested) event.preventDefault();
  });

  // A poll's answer is handled here alone. Left to htmx it would be swapped in whole, or logged as an error.
  document.addEventListener("htmx:beforeOnLoad", (event) => {
    const { elt: poll, xhr } = event.detail;
    if (!isPoll(poll)) return;
    // Leaving for the sign-in page would lose what is being typed.
    if (xhr.status === 401 && !rienda.hasTyping()) return;
    event.preventDefault();
    if (xhr.getResponseHeader("HX-Redirect") && xhr.status === 200) return report(poll, false);
    if (xhr.status === 200) update(poll, xhr.responseText);
    report(poll, xhr.status === 200 || xhr.status === 204);
  });

  for (const failure of ["htmx:sendError", "htmx:timeout"]) {
    document.addEventListener(failure, ({ detail }) => isPoll(detail.elt) && report(detail.elt, false));
  }

  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) document.querySelectorAll("[data-poll]").forEach((poll) => htmx.trigger(poll, "wake"));
  });
})();
