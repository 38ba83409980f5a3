// Links to the page of one thing.

import { h } from "../dom.js";
import { link } from "../route.js";

const to = (page, params, text) => text && h("a", { href: link(page, params) }, text);

export const toQueue = (name, text = name) => to("queue", { name }, text);
export const toNode = (name) => to("node", { name }, name);
export const toApplication = (namespace, name) => to("application", { namespace, name }, name);
export const toExplanation = (kind, namespace, name) => to("explain", { kind, namespace, name }, name);
export const toList = to;
