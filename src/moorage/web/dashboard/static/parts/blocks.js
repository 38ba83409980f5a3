// Small building blocks that every page uses.

import { h } from "../dom.js";

const TONES = {
  good: "Running Bound Admitted Active Started RunningHealthy DriverReady DriverStarted",
  warn: "Waiting Accepted New Pending QuotaReserved Evicted Preempted Draining Soft Suspended Submitted",
  bad: "Rejected Failing Failed Stuck Inactive SchedulingFailure DriverEvicted",
};
const toneOf = new Map(Object.entries(TONES).flatMap(([tone, words]) => words.split(" ").map((it) => [it, tone])));

export function pill(word, tone = toneOf.get(word)) {
  return h("span.pill", { class: tone }, word);
}

export function card(title, ...content) {
  return h("section.card", { key: title }, title && h("h2", title), content);
}

export function empty(title, ...detail) {
  return h("div.empty", h("strong", title), h("p", detail));
}

export function banner(tone, headline, detail) {
  return h("p.banner", { class: tone }, h("strong", headline), " ", detail);
}

/** Pairs of a term and its value. Those with no value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h("dl.facts", given.map(([term, value]) => [h("dt", term), h("dd", value)]));
}

/** A cell of two lines, the second one quieter. */
export function stacked(first, second) {
  return [h("div", first), second && h("div.quiet", second)];
}

export function message(text) {
  return text && h("div.message", { title: text }, text);
}
