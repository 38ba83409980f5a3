// The system's theme applies until the user picks one.

const KEY = "moorage.theme";
const root = document.documentElement;

export function theme() {
  return root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
}

export function restoreTheme() {
  const saved = withStorage(() => localStorage.getItem(KEY));
  if (saved === "light" || saved === "dark") root.dataset.theme = saved;
}

export function switchTheme() {
  root.dataset.theme = theme() === "dark" ? "light" : "dark";
  withStorage(() => localStorage.setItem(KEY, root.dataset.theme));
}

/** A browser may forbid storage. The choice then lasts as long as the page. */
function withStorage(use) {
  try {
    return use();
  } catch {
    return null;
  }
}
