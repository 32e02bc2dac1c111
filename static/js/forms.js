// Guards on sending a form, room for more items in a list, and copy buttons.
"use strict";

(() => {
  const RESEND_AFTER = 15000;

  document.addEventListener("keydown", (event) => {
    const inField = event.target.matches("input:not([type=submit], [type=button]), select");
    if (event.key === "Enter" && inField && event.target.form?.matches("[data-decision]")) event.preventDefault();
  });

  // The buttons stay enabled, since a disabled one would not send its name and value.
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.getAttribute("method")?.toLowerCase() !== "post") return;
    if (form.getAttribute("aria-busy")) return event.preventDefault();
    form.setAttribute("aria-busy", "true");
    setTimeout(() => form.removeAttribute("aria-busy"), RESEND_AFTER);
  });

  window.addEventListener("pageshow", (event) => {
    if (event.persisted) location.reload();
  });

  // Opening the last spare item of a list makes another after it.
  document.addEventListener("click", (event) => {
    const spare = event.target.closest("summary")?.parentElement;
    if (!spare?.dataset.spare || spare.open || spare.nextElementSibling) return;
    const name = spare.dataset.spare;
    const next = name.replace(/\d+$/, (index) => Number(index) + 1);
    const copy = spare.cloneNode(true);
    for (const element of [copy, ...copy.querySelectorAll("*")]) {
      for (const attribute of ["name", "id", "for", "aria-describedby", "data-spare"]) {
        const value = element.getAttribute(attribute);
        if (value) element.setAttribute(attribute, value.replaceAll(name, next));
      }
    }
    spare.after(copy);
  });

  document.addEventListener("click", async (event) => {
    const button = event.target.closest("[data-copy]");
    if (!button) return;
    const label = button.querySelector("span");
    button.dataset.label ??= label.textContent;
    try {
      await navigator.clipboard.writeText(button.dataset.copy);
      label.textContent = "Copied";
    } catch {
      // Browsers offer the clipboard only over HTTPS and on loopback.
      label.textContent = "Select it to copy";
    }
    rienda.announce(label.textContent);
    setTimeout(() => (label.textContent = button.dataset.label), 3000);
  });

  document.querySelector("[data-errors]")?.focus();
})();
