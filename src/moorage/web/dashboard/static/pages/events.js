import { h } from "../dom.js";
import { card, message } from "../parts/blocks.js";
import { EventLog, KEPT } from "../parts/eventlog.js";
import { toApplication, toList, toNode, toQueue } from "../parts/links.js";
import { LIMIT, choices, list, search, toolbar } from "../parts/table.js";
import { amounts, count, moment } from "../units.js";

// YuniKorn's numbers for the type of an event's object.
const [REQUEST, APP, NODE, QUEUE, HOLDER] = [1, 2, 3, 4, 5];
const TYPES = new Map([["applications", [REQUEST, APP]], ["nodes", [NODE]], ["queues", [QUEUE]], ["users", [HOLDER]]]);
const SHOWN = [["applications", "Applications"], ["nodes", "Nodes"], ["queues", "Queues"], ["users", "Users and groups"], ["all", "All"]];
// By type, change (1 set, 2 add, 3 remove) and detail.
const WORDS = {
  "1.0.0": "Notice",
  "2.2.203": "Application added", "2.3.0": "Application removed", "2.1.202": "Application rejected",
  "2.1.203": "Application is new", "2.1.204": "Application accepted", "2.1.206": "Application running",
  "2.1.207": "Application completing", "2.1.208": "Application completed", "2.1.209": "Application failing",
  "2.1.210": "Application failed", "2.2.201": "Pod submitted", "2.3.100": "Pod withdrawn", "2.2.200": "Pod placed",
  "2.1.200": "Pod changed", "2.3.500": "Pod ended", "2.3.501": "Pod preempted",
  "3.2.0": "Node added", "3.3.300": "Node removed", "3.1.302": "Node's state set", "3.2.303": "Pod came to node",
  "3.3.303": "Pod left node", "3.1.304": "Capacity changed", "3.2.306": "Room reserved", "3.3.306": "Reservation ended",
  "4.2.0": "Queue added", "4.3.0": "Queue removed", "4.2.401": "Dynamic queue added", "4.3.401": "Dynamic queue removed",
  "4.1.402": "Queue's type changed", "4.1.403": "Maximum set", "4.1.404": "Guarantee set",
  "4.2.405": "Application joined queue", "4.3.405": "Application left queue",
  "5.1.600": "User limit set", "5.3.600": "User limit removed", "5.1.601": "Group limit set", "5.3.601": "Group limit removed",
  "5.1.602": "Group linked", "5.3.602": "Group unlinked", "5.2.603": "User charged", "5.3.603": "User credited",
  "5.2.604": "Group charged", "5.3.604": "Group credited",
};
const GROUP_DETAILS = [601, 602, 604];
const log = new EventLog();

export const events = {
  title: () => "Events",
  load: () => log.read(),
  leave: () => log.close(),

  view(all, params) {
    const [types, words] = [TYPES.get(params.show ?? "applications"), (params.q ?? "").toLowerCase().split(/\s+/)];
    const found = all.filter((it) => (!types || types.includes(it.type)) && words.every((word) => text(it).includes(word)));
    const offset = Math.max(0, Math.trunc(params.offset) || 0);
    return card("",
      toolbar(search("Search events"), choices("show", SHOWN, params), h("span.quiet", `From the latest ${count(KEPT)}, newest first`)),
      list({ total: found.length, items: found.slice(offset, offset + LIMIT) }, { ...params, offset }, {
        key: (it) => it.key,
        none: ["No such event has come lately", "New ones appear here as they happen."],
        columns: [
          { title: "Time", class: "tight", cell: (it) => moment(it.timestampNano / 1e9) },
          { title: "Event", class: "tight", cell: what },
          { title: "Subject", class: "name", cell: subject },
          { title: "Concerning", class: "name", cell: (it) => it.podName ?? it.referenceID },
          { title: "Details", class: "wide", cell: (it) => message(it.message) || amounts(resources(it)) },
        ],
      }));
  },
};

function what({ type, eventChangeType: change = 0, eventChangeDetail: detail = 0 }) {
  const code = `${type}.${change}.${detail}`;
  return WORDS[code] ?? `Event ${code}`;
}

function subject({ type, objectID, referenceID, namespace, eventChangeDetail }) {
  if (type === NODE) return toNode(objectID);
  if (type === QUEUE) return toQueue(objectID);
  if (type !== HOLDER) return toApplication(namespace, type === APP ? objectID : referenceID);
  return toList("applications", { [GROUP_DETAILS.includes(eventChangeDetail) ? "group" : "user"]: objectID }, objectID);
}

function resources({ resource }) {
  return Object.fromEntries(Object.entries(resource?.resources ?? {}).map(([name, { value = 0 }]) => [name, value]));
}

function text(event) {
  return [what(event), event.objectID, event.referenceID, event.namespace, event.podName, event.message].join(" ").toLowerCase();
}
