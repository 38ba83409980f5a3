// A square for each node, darker as it fills. It is one stop for Tab, and the arrow keys move within it.

import { h } from "../dom.js";
import { link } from "../route.js";
import { percent, share } from "../units.js";
import { legend } from "./bars.js";
import { flagWords } from "./nodes.js";

const LEVELS = ["Empty", "To 25%", "To 50%", "To 75%", "Under 100%", "Full"];
// The side of a square in pixels, up to so many nodes. The largest carry their names.
const SIZES = [[48, "named"], [400, "large"], [1500, "medium"], [Infinity, "small"]];

export function heatMap({ resource, cells }) {
  const [, size] = SIZES.find(([most]) => cells.length <= most);
  const squares = cells.map(({ name, used, capacity, flags }, index) => {
    const level = used >= capacity ? 5 : Math.ceil((4 * used) / capacity);
    const title = [`${name}: ${share(resource, used, capacity)}`, ...flags.map(flagWords)].join(", ");
    return h("a",
      { key: name, class: `level-${level} ${flags.join(" ")}`, href: link("node", { name }), title, tabindex: index ? "-1" : "0" },
      size === "named" && [h("span", name), h("strong", percent(used, capacity))]);
  });
  return [
    h("div.heatmap", { class: size, role: "group", "aria-label": "Heat map", onkeydown: move, onfocusin: tell, onpointerover: tell },
      squares),
    h("div.toolbar",
      legend(...LEVELS.map((words, level) => [`level-${level}`, words]), ["overfull", "Over-full"], ["cordoned", "Cordoned"]),
      h("input.readout", { readonly: true, tabindex: "-1", "aria-hidden": "true" })),
  ];
}

function tell({ target, currentTarget }) {
  currentTarget.parentNode.querySelector(".readout").value = target.closest("a")?.title ?? "";
}

function move(event) {
  const squares = [...event.currentTarget.children];
  const across = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const at = squares.indexOf(event.target);
  const targets = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - across, ArrowDown: at + across, Home: 0, End: squares.length - 1 };
  if (!Object.hasOwn(targets, event.key)) return;
  event.preventDefault();
  squares[targets[event.key]]?.focus();
}
