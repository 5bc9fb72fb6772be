// The token. It stays with the open tabs, and is in neither the address nor a cookie.

import { ofThisTab } from "./storage.js";

const otherTabs = new BroadcastChannel("uams");
const refused = new Set();

export const token = () => ofThisTab.get("token") ?? "";
export const setToken = (value) => ofThisTab.set("token", value);

/** Take the token out of the address that `uams ui` opens, and tell whether there was one. */
export function takeTokenFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return false;
  setToken(given);
  history.replaceState(null, "", location.pathname);
  otherTabs.postMessage({ token: given });
  return true;
}

export function signOut() {
  setToken("");
  otherTabs.postMessage({ signedOut: true });
}

/** Drop a token that the server refuses. After a new run of `uams ui`, another tab has one that works. */
export function dropToken() {
  refused.add(token());
  setToken("");
  otherTabs.postMessage({ wanted: true });
}

/** A tab that has no token, such as one opened from a bookmark, gets it from a tab that has. */
export function shareBetweenTabs(onChange) {
  otherTabs.onmessage = ({ data }) => {
    if (data.wanted && token()) otherTabs.postMessage({ token: token() });
    if (data.signedOut || (data.token && !token() && !refused.has(data.token))) {
      setToken(data.token ?? "");
      onChange();
    }
  };
  if (!token()) otherTabs.postMessage({ wanted: true });
}
