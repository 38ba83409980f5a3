// Shortcuts. Everything they do can also be reached with Tab and Enter.

import { h } from "./dom.js";
import { SECTIONS } from "./pages/index.js";
import { link } from "./route.js";

const HELP = [
  [`1 to ${SECTIONS.length}`, "Go to a section"],
  ["/", "Search this page; the down arrow goes on to the rows"],
  ["j, k", "Next and previous row; Enter opens it"],
  ["[, ]", "Previous and next rows of a long list"],
  ["Arrows", "Move within the heat map"],
  ["p", "Pause or resume updates"],
  ["t", "Switch between light and dark"],
  ["?", "Show these keys"],
];

export function listenForKeys({ pause, switchTheme }) {
  const actions = new Map([
    ...SECTIONS.map(({ name }, index) => [String(index + 1), () => location.assign(link(name))]),
    ["/", () => document.querySelector("input[type=search]")?.focus()],
    ["j", () => step(1)],
    ["k", () => step(-1)],
    ["[", () => document.querySelector("a[rel=prev]")?.click()],
    ["]", () => document.querySelector("a[rel=next]")?.click()],
    ["p", pause],
    ["t", switchTheme],
    ["?", showHelp],
  ]);
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input")) {
      if (event.key === "ArrowDown") step(1);
    } else if (actions.has(event.key) && !document.querySelector("dialog[open]")) {
      event.preventDefault();
      actions.get(event.key)();
    }
  });
}

export function showHelp() {
  document.getElementById("help").showModal();
}

export function helpDialog() {
  return h("dialog", { id: "help", "aria-labelledby": "help-title" },
    h("h2", { id: "help-title" }, "Keyboard"),
    h("dl.facts", HELP.map(([keys, does]) => [h("dt", h("kbd", keys)), h("dd", does)])),
    h("button", { onclick: (event) => event.target.closest("dialog").close() }, "Close"));
}

function step(by) {
  const rows = [...document.querySelectorAll("main tbody tr")].filter((row) => row.querySelector("a"));
  const at = rows.indexOf(document.activeElement.closest("tr"));
  const row = rows[at < 0 ? 0 : at + by];
  row?.querySelector("a:not(.fold)")?.focus();
}
