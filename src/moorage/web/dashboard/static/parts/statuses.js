// Lists that are read from objects' statuses, whose kind the cluster may not serve.

import { banner, card, empty } from "./blocks.js";
import { list } from "./table.js";

export function statusList(found, params, tools, options) {
  if (!found.served) return empty("There is nothing to read", `${found.problem}.`);
  return [found.problem && banner("warn", `${found.problem}.`), card("", tools, list(found, params, options))];
}
