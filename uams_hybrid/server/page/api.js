// Calling the server.

import { token } from "./token.js";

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
