// All that a page shows follows from the address after `#`, so any view can be shared.

export function current() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { page, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function queryOf(params) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return query && `?${query}`;
}

export function link(page, params = {}) {
  return `#/${page}${queryOf(params)}`;
}

/** The address of this page with some parameters changed. Any change goes back to the first rows. */
export function varied(changes) {
  const { page, params } = current();
  return link(page, { ...params, offset: "", ...changes });
}

/** Change parameters without adding to the browser's history. */
export function replace(changes) {
  location.replace(varied(changes));
}
