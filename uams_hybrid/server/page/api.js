// Calling the server: with which token, and what that token may do.

import { ofThisTab } from "./storage.js";

export class ApiError extends Error {
  constructor(status, { message, ...details } = {}) {
    super(message);
    this.status = status; // 0 if there was no answer
    this.details = details;
  }
}

/** Call a method of `Memory`. A refused token is also announced to the window, as "unauthorized". */
export async function call(method, parameters = {}) {
  const used = token();
  let response;
  try {
    response = await fetch(`api/${method}`, {
      method: "POST",
      headers: {
        // A header cannot hold all that might be pasted; the server then says that it is no token.
        "Authorization": `Bearer ${used.replace(/[^!-~]/g, "?")}`,
        "Content-Type": "application/json",
        // Looking over the agents' memories must not keep them hot.
        "Uams-Usage": method === "feedback" ? "on" : "off",
      },
      body: JSON.stringify(parameters),
    });
  } catch {
    throw new ApiError(0);
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (response.status === 401 && used === token()) dispatchEvent(new Event("unauthorized"));
  throw new ApiError(answer ? response.status : 0, answer?.error);
}

/** The parameters that select the global memories with those of `project`, or else of every project. */
export const scopeOf = (project) => (project ? { project_id: project } : { all_projects: true });

/** The parameters that put something into `project`, or else among the global memories. */
export const placeIn = (project) => (project ? { project_id: project } : { is_global: true });

/** The parameter by which a change is refused if one of these is no longer as it was shown. */
export const seen = (...shown) => ({ if_revision: shown.map(({ revision }) => revision) });

// The token. It stays with the open tabs, and is in neither the address nor a cookie.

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

// Who is looking, and what they may do. The server decides; this only spares them useless buttons.

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export let status = null;

export async function openSession() {
  status = await call("status");
}

export function closeSession() {
  status = null;
}

/** The name under which the server records what is done here. */
export const ownName = () => `${status.aiIdentity}@${status.user}`.toLowerCase();

/** A token that is limited to projects reads the global memories, and does not change them. */
export const mayChange = (projectId) => status.role !== "read" && (status.allProjects || Boolean(projectId));

export const mayErase = () => status.role === "admin" && status.allProjects;

/** The ids of the projects that it may write to, and "" for global. */
export const changeablePlaces = () => [...projectIds(), ""].filter(mayChange);

export const projectIds = () => status.registeredProjects.map((project) => project.projectId);

/** An id that nobody chose says nothing, so such a project goes by its folder. */
export const projectName = (projectId) =>
  (UUID.test(projectId) && status.projectNames?.[projectId]) || projectId;
