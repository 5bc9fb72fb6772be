// The token. It stays with the open tabs, and is in neither the address nor a cookie.

import { ofThisTab } from "./storage.js";

const otherTabs = new BroadcastChannel("uams");

export const token = () => ofThisTab.get("token") ?? "";
export const setToken = (value) => ofThisTab.set("token", value);

/** Take the token out of the address that `uams ui` opens, and tell whether there was one. */
export function takeTokenFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return false;
  setToken(given);
  history.replaceState(null, "", location.pathname);
  return true;
}

export function signOut() {
  setToken("");
  otherTabs.postMessage({ signedOut: true });
}

/** A link that is opened in a new tab gets the token from the tab that it came from. */
export function shareBetweenTabs(onChange) {
  otherTabs.onmessage = ({ data }) => {
    if (data.wanted && token()) otherTabs.postMessage({ token: token() });
    if (data.signedOut || (data.token && !token())) {
      setToken(data.token ?? "");
      onChange();
    }
  };
  if (!token()) otherTabs.postMessage({ wanted: true });
}
