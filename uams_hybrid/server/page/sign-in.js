// Asking for a token.

import { field } from "./dialog.js";
import { h } from "./dom.js";
import { t } from "./language.js";
import { setToken } from "./token.js";

export function signInForm(wasRefused, onToken) {
  const input = h("input", { type: "password", autocomplete: "off", required: true });
  function onsubmit(event) {
    event.preventDefault();
    // The whole link that `uams ui` prints will do too.
    setToken(input.value.trim().split("#token=").at(-1));
    onToken();
  }
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", {}, t("signIn.title")),
    h("p", {}, t("signIn.lead")),
    wasRefused && h("p.warning", { role: "alert" }, t("signIn.refused")),
    field(t("signIn.token"), input),
    h("button.primary", {}, t("signIn.button")),
  );
}
