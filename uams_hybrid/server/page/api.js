// Calling the server.

import { token } from "./token.js";

export class ApiError extends Error {
  constructor(status, message = "") {
    super(message);
    this.status = status; // 0 if there was no answer
  }
}

/** Call a method of `Memory`. A refused token is also announced to the window, as "unauthorized". */
export async function call(method, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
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
        "Uams-Usage": "off",
      },
      body: JSON.stringify(Object.fromEntries(given)),
    });
  } catch {
    throw new ApiError(0);
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (response.status === 401 && used === token()) dispatchEvent(new Event("unauthorized"));
  throw new ApiError(answer ? response.status : 0, answer?.error?.message);
}

/** The parameters that select the global memories and those of `project`, if there is one. */
export const scopeOf = (project) => (project ? { project_id: project } : { scope: "global" });
