// Tells screen readers of a change without moving their focus.
"use strict";

window.rienda = {
  announce(text) {
    const line = document.createElement("p");
    line.textContent = text;
    document.getElementById("announcer").append(line);
    setTimeout(() => line.remove(), 10000);
  },
};
