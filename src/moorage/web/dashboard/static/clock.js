// Ages are measured on the server's clock, as the browser's may differ.

let skew = 0;

export function setServerTime(seconds) {
  skew = seconds - Date.now() / 1000;
}

export function now() {
  return Date.now() / 1000 + skew;
}
