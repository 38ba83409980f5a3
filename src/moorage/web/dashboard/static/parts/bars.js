// Bars that show usage against limits. Each says in words what it draws.

import { h } from "../dom.js";
import { amount, resourceName, share } from "../units.js";

const MEANINGS = {
  used: "Used",
  held: "Held for gangs and preemptors",
  foreign: "Other schedulers' pods",
  pending: "Pending",
  guaranteed: "Guaranteed",
  max: "Maximum",
};

/** `segments` and `marks` are pairs of a style and a size. Segments follow each other, and stop at the end. */
export function bar(segments, scale, label, marks = []) {
  const percent = (size) => Math.min(100, (100 * size) / (scale || 1));
  let start = 0;
  const drawn = segments.map(([style, size]) => {
    const [from, to] = [percent(start), percent((start += size))];
    return to > from && h("i", { key: style, class: style, style: `left:${from}%;width:${to - from}%` });
  });
  return h("div.bar", { role: "img", "aria-label": label, title: label }, drawn,
    marks.map(([style, size]) => h("b", { key: style, class: style, style: `left:${percent(size)}%` })));
}

/**
 * One resource of `sets`, whose `used` includes `held` and `foreign`. The bar ends at `ceiling`, or else at `max`.
 * It grows to show what is used or pending beyond that, with a mark where the limit is.
 */
export function meter(resource, sets) {
  const of = (name) => sets[name]?.[resource];
  const [used, held, foreign, pending] = ["used", "held", "foreign", "pending"].map((name) => of(name) ?? 0);
  const [max, guaranteed, capacity] = ["max", "guaranteed", "capacity"].map(of);
  const limit = max ?? capacity;
  const end = limit ?? of("ceiling") ?? 0;
  const scale = Math.max(used, guaranteed ?? 0, Math.min(used + pending, end ? end * 1.5 : Infinity), end);
  const over = limit !== undefined && used > limit;
  const said = { used, held, foreign, pending, guaranteed, max };
  const label = Object.entries(said).filter(([name, size]) => size || name === "used")
    .map(([name, size]) => `${MEANINGS[name]}: ${amount(resource, size)}`).join(". ");
  const marks = [["guaranteed", guaranteed], ["max", max ?? (scale > capacity ? capacity : undefined)]];
  return h("div.meter",
    h("div.figures",
      h("span", { class: over && "bad" }, limit === undefined ? amount(resource, used) : share(resource, used, limit)),
      pending > 0 && h("span.warn", `${amount(resource, pending)} pending`)),
    bar([["used", used - held - foreign], ["held", held], ["foreign", foreign], ["pending", pending]],
      scale, `${resourceName(resource)}. ${label}`, marks.filter(([, size]) => size !== undefined)));
}

/** A row for each resource. */
export function meters(resources, sets) {
  return h("dl.meters", resources.map((name) => [h("dt", resourceName(name)), h("dd", meter(name, sets))]));
}

/** Takes styles, or pairs of a style and its meaning. */
export function legend(...entries) {
  return h("ul.legend", entries.map((entry) => {
    const [style, meaning] = Array.isArray(entry) ? entry : [entry, MEANINGS[entry]];
    return h("li", h("i", { class: style }), meaning);
  }));
}
