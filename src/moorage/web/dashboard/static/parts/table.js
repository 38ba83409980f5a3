// A list with search, filters, sorting and paging, all kept in the address.

import { h } from "../dom.js";
import { current, replace, varied } from "../route.js";
import { count } from "../units.js";
import { empty } from "./blocks.js";

export const LIMIT = 50;
const TYPING_MS = 200;
// What has been typed and is not in the address yet.
let typed = null;
let typing;

/** The parameters that every list's route takes, and those of `filters`. */
export function listQuery(params, ...filters) {
  const names = ["q", "sort", "offset", ...filters];
  return { ...Object.fromEntries(names.map((name) => [name, params[name]])), limit: LIMIT };
}

/**
 * A column has a `title` and `cell(item)`, and may have a `class` and the `sort` that its first click asks for.
 * `none` is what to say if the list is empty even without a search.
 */
export function list({ total, items }, params, { columns, key, sort = "name", none }) {
  if (items.length) return [table(items, columns, key, params.sort ?? sort), pager(total, items.length, params)];
  if (total) return empty("The list ends before this page", h("a", { href: varied({}) }, "Go to its start"));
  if (!params.q) return empty(...none);
  return empty(`Nothing matches “${params.q}”`, h("a", { href: varied({ q: "" }) }, "Clear the search"));
}

/** Without `sort`, the headings are plain. */
export function table(items, columns, key, sort) {
  return h("div.scroller", h("table",
    h("thead", h("tr", columns.map((column) => heading(column, sort)))),
    h("tbody", items.map((item) =>
      h("tr", { key: key(item) }, columns.map((column) =>
        h("td", { class: column.class, "data-title": column.title }, column.cell(item))))))));
}

export function toolbar(...controls) {
  return h("div.toolbar", controls);
}

export function search(label) {
  const page = current().page;
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typed = target.value;
    typing = setTimeout(() => {
      if (current().page === page) replace({ q: typed });
      typed = null;
    }, TYPING_MS);
  };
  const value = typed ?? current().params.q ?? "";
  return h("input", { type: "search", placeholder: label, "aria-label": label, maxlength: 500, value, oninput });
}

/** Links that set one parameter. The first of `options`, pairs of a value and a label, is the default. */
export function choices(name, options, params) {
  const chosen = params[name] ?? options[0][0];
  return h("div.choices", { key: name, role: "group", "aria-label": name }, options.map(([value, label], index) =>
    h("a", { href: varied({ [name]: index ? value : "" }), "aria-current": value === chosen && "true" }, label)));
}

/** Show the filters that a link has set, each with a way to drop it. `labels` names them by parameter. */
export function chips(labels, params) {
  return Object.entries(labels).map(([name, label]) => params[name] &&
    h("a.chip", { href: varied({ [name]: "" }), title: "Remove this filter" }, `${label}: ${params[name]} ×`));
}

function heading({ title, sort: first, class: style }, sort) {
  if (!first || !sort) return h("th", { scope: "col", class: style }, title);
  const [field, descending] = [sort.replace(/^-/, ""), sort.startsWith("-")];
  const sorted = first.replace(/^-/, "") === field;
  const next = sorted ? (descending ? field : `-${field}`) : first;
  return h("th", { scope: "col", class: style, "aria-sort": sorted && (descending ? "descending" : "ascending") },
    h("a", { href: varied({ sort: next }) }, title));
}

function pager(total, shown, params) {
  const offset = Number(params.offset ?? 0);
  const step = (rel, label, to, possible) =>
    h("a.button", possible ? { rel, href: varied({ offset: to }) } : { "aria-disabled": "true" }, label);
  return h("div.pager",
    h("span", `${count(offset + 1)}–${count(offset + shown)} of ${count(total)}`),
    total > shown && [
      step("prev", "Previous", Math.max(0, offset - LIMIT), offset > 0),
      step("next", "Next", offset + LIMIT, offset + shown < total),
    ]);
}
