import { h } from "../dom.js";
import { hasToken } from "../token.js";

export function isLockedOut(error) {
  return error?.status === 401 || error?.status === 403;
}

/** The field has no name, so the token could not reach an address even if the form were sent. */
export function login(error, signIn) {
  const refused = error.status === 403 ? "This token may not read this page" : "The token was not accepted";
  const command = error.status === 401 && error.message.match(/`(kubectl [^`]+)`/)?.[1];
  const onsubmit = (event) => {
    event.preventDefault();
    const token = event.target.querySelector("input").value.trim();
    event.target.reset();
    signIn(token);
  };
  return h("div.empty.login",
    h("strong", hasToken() ? refused : "Sign in with a Kubernetes token"),
    h("p", command ? "This command makes one:" : `${error.message}.`),
    command && h("p", h("code", command)),
    h("form", { onsubmit },
      h("input", {
        type: "password", "aria-label": "Token", placeholder: "Token", autocomplete: "off", required: true,
        pattern: " *[!-~]{1,8000} *", title: "A token is one word of ASCII characters",
      }),
      h("button", "Sign in")));
}
