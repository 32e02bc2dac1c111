// Makes an element match a newer rendering by changing only what differs, so that what the reader did to it stays.
"use strict";

(() => {
  const CONTROLS = "input:not([type=hidden]), textarea, select";
  const edited = new WeakSet();
  document.addEventListener("input", (event) => edited.add(event.target));

  function holdsTyping(node) {
    if (node.nodeType !== Node.ELEMENT_NODE) return false;
    return [node, ...node.querySelectorAll(CONTROLS)].some((control) => edited.has(control));
  }

  // A form is kept whole, hidden fields too: a decision must go on quoting what its author saw.
  function isKept(node) {
    if (node.matches("[data-keep], form[data-decision]")) return true;
    return node.matches(`form, ${CONTROLS}`) && (holdsTyping(node) || node.contains(document.activeElement));
  }

  function keyOf(node) {
    if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
    const names = ["id", "action", "name"].map((name) => node.getAttribute(name));
    return JSON.stringify([node.nodeName, ...names, node.classList[0]]);
  }

  function copyAttributes(old, fresh) {
    const readers = old.nodeName === "DETAILS" ? "open" : "";
    for (const name of old.getAttributeNames()) {
      if (name !== readers && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (name !== readers && old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
  }

  function morph(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    if (isKept(old)) return;
    copyAttributes(old, fresh);

    const unmatched = new Map();
    for (const child of old.childNodes) {
      const key = keyOf(child);
      if (!unmatched.has(key)) unmatched.set(key, []);
      unmatched.get(key).push(child);
    }
    const matches = [...fresh.childNodes].map((child) => [unmatched.get(keyOf(child))?.shift(), child]);
    for (const child of [...unmatched.values()].flat()) {
      if (!holdsTyping(child)) child.remove();
    }

    // Moving an element drops its focus, so the one that has it stays put and the others move around it.
    let previous = null;
    for (const [match, child] of matches) {
      const node = match ?? document.importNode(child, true);
      const place = previous ? previous.nextSibling : old.firstChild;
      if (node !== place && !node.contains(document.activeElement)) old.insertBefore(node, place);
      if (match) morph(match, child);
      previous = node;
    }
  }

  rienda.morph = morph;
  rienda.hasTyping = () => holdsTyping(document.body);
})();
