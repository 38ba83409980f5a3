// Pages describe what they show with `h`, and `patch` changes only what differs, so that focus, selection and
// scrolling outlive an update. A string always becomes a text node: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();

/** Describe an element. `tag` may carry classes, as in "td.number". `key` in `props` identifies it in a list. */
export function h(tag, props, ...children) {
  if (props?.constructor !== Object || "tag" in props) return h(tag, {}, props, ...children);
  const [name, ...classes] = tag.split(".");
  const all = [...classes, props.class].filter(Boolean).join(" ");
  return { tag: name, props: { ...props, class: all || null }, children: flatten(children) };
}

export function patch(parent, content) {
  const focused = document.activeElement;
  patchChildren(parent, flatten([content]));
  // Moving a row takes the focus from it.
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

function flatten(children) {
  return children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child.tag ? child : String(child)));
}

function patchChildren(parent, children) {
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const kind = kindOf(described.get(node));
    (spare.get(kind) ?? spare.set(kind, []).get(kind)).push(node);
  }
  const nodes = children.map((child) => spare.get(kindOf(child))?.pop() ?? create(parent, child));
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    update(node, children[index]);
  });
}

function kindOf(child) {
  return child?.tag ? `${child.tag} ${child.props.key ?? child.props.id ?? ""}` : "";
}

function create(parent, child) {
  if (!child.tag) return document.createTextNode("");
  const drawn = child.tag === "svg" || parent.namespaceURI === SVG;
  return drawn ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function update(node, child) {
  if (!child.tag) {
    if (node.data !== child) node.data = child;
    return;
  }
  const old = described.get(node)?.props ?? {};
  described.set(node, child);
  for (const name in { ...old, ...child.props }) {
    if (old[name] !== child.props[name]) set(node, name, child.props[name]);
  }
  if (child.children.length || node.firstChild) patchChildren(node, child.children);
}

function set(node, name, value) {
  if (name === "key") return;
  if (name.startsWith("on")) node[name] = value;
  else if (name === "value" && node.localName === "input") node.value = value;
  // The Content-Security-Policy forbids the attribute, but not the property.
  else if (name === "style") node.style.cssText = value ?? "";
  else if (value == null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}
