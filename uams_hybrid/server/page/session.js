// Who is looking, and what they may do. The server decides; this only spares them useless buttons.

import { call } from "./api.js";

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
