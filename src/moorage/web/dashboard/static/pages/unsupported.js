import { get } from "../api.js";
import { banner, card, empty, stacked } from "../parts/blocks.js";
import { list, listQuery, search, toolbar } from "../parts/table.js";
import { age, count } from "../units.js";

const COLUMNS = [
  { title: "Component", sort: "component", class: "tight", cell: (it) => stacked(it.component, it.kind) },
  { title: "What Moorage would do", class: "wide", cell: (it) => stacked(it.message, it.reason) },
  { title: "Objects", sort: "-objects", class: "tight", cell: (it) => (it.objects ? count(it.objects) : "None now") },
  { title: "Such as", class: "name", cell: (it) => it.examples.join(", ") },
  { title: "First seen", sort: "-since", class: "tight", cell: (it) => `${age(it.since)} ago` },
];

export const unsupported = {
  anywhere: true,
  title: () => "Unsupported",
  load: (params) => get("moorage/v1/unsupported", listQuery(params)),

  view(found, params) {
    if (!found.dryRun) return empty("This is no dry run", "Only a process that runs with --dry-run keeps this list.");
    return [
      found.truncated && banner("warn", "The list is full, and some entries are left out.", "Mend these, and start the dry run again."),
      card("", toolbar(search("Search message, kind or object")), list(found, params, {
        columns: COLUMNS,
        key: (it) => `${it.component}/${it.kind}/${it.reason}/${it.message}`,
        sort: "component",
        none: ["Nothing unsupported has been seen", "The dry run goes on looking at each object that comes."],
      })),
    ];
  },
};
