import { get } from "../api.js";
import { COLUMNS, applicationKey } from "../parts/applications.js";
import { card } from "../parts/blocks.js";
import { toList } from "../parts/links.js";
import { chips, choices, list, listQuery, search, toolbar } from "../parts/table.js";

const SHOWN = [["active", "Active"], ["waiting", "Waiting"], ["ended", "Ended"], ["all", "All"]];
const NONE = {
  waiting: ["Nothing is waiting"],
  ended: ["No application has ended", "The scheduler forgets ended applications when it restarts."],
};
const NO_APPLICATIONS = ["There are no applications", "Pods with schedulerName: yunikorn or moorage appear here."];

export const applications = {
  title: () => "Applications",
  load: (params) => get("moorage/v1/applications", listQuery(params, "show", "queue", "user", "group")),

  view: (found, params) => card("",
    toolbar(search("Search name, queue or user"), choices("show", SHOWN, params),
      chips({ queue: "Queue", user: "User", group: "Group" }, params), toList("pods", { q: params.q }, "Search pods instead")),
    list(found, params, {
      key: applicationKey, sort: "-submitted", columns: Object.values(COLUMNS), none: NONE[params.show] ?? NO_APPLICATIONS,
    })),
};
