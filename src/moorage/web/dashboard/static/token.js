// The token lasts as long as the tab. It is no cookie, so no other site can make the browser send it.

// Behind `kubectl proxy`, every Service of a cluster shares one origin, and could read what is stored.
const STORED = location.pathname === "/";
const KEY = "moorage-token";

let token = storage((it) => it.getItem(KEY)) ?? "";

export function hasToken() {
  return token !== "";
}

export function setToken(value) {
  token = value;
  storage((it) => (value ? it.setItem(KEY, value) : it.removeItem(KEY)));
}

/** Not `Authorization`, which the API server's service proxy removes. */
export function credentials() {
  return token ? { "X-Moorage-Token": token } : {};
}

function storage(use) {
  try {
    return STORED ? use(sessionStorage) : null;
  } catch {
    // The browser forbids storage, so the token lasts until the next reload.
    return null;
  }
}
