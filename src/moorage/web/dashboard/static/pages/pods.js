import { get } from "../api.js";
import { card } from "../parts/blocks.js";
import { COLUMNS, podKey } from "../parts/pods.js";
import { choices, list, listQuery, search, toolbar } from "../parts/table.js";

const { name, state, application, node, size, age, why } = COLUMNS;

export const pods = {
  section: "applications",
  title: () => "Pods",
  load: (params) => get("moorage/v1/pods", listQuery(params, "show")),

  view: (found, params) => card("",
    toolbar(search("Search name, application or node"),
      choices("show", [["all", "All"], ["waiting", "Waiting"], ["foreign", "Foreign"]], params)),
    list(found, params, {
      key: podKey,
      columns: [name, state, application, node, size, age, why],
      none: [`There are no ${params.show ?? "live"} pods`],
    })),
};
