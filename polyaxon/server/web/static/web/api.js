// Calls to the REST API, with the session's cookie.
import { csrfToken, renewCsrfToken } from "./session.js";

const SIGNED_OUT = "You are signed out. Sign in from another tab, and then try again here.";
// A browser resolves these, also when they are percent-encoded, and would call another route.
const DOT_SEGMENT = /(^|\/)(\.|%2e){1,2}(\/|$)/i;

class ApiError extends Error {
  constructor(status, answer) {
    super(answer.detail ?? `The server answered ${status}.`);
    this.status = status;
    this.problems = answer.problems ?? [];
  }
}

/** `route` is under /api/v1/, or else a `next` that the API gave. Gives null for an empty answer. */
export async function api(method, route, body, headers) {
  if (DOT_SEGMENT.test(route.split("?")[0])) throw new ApiError(400, { detail: "“.” and “..” are not names." });
  try {
    return await send(method, route, body, headers);
  } catch (error) {
    if (error.status !== 403 || !error.message.startsWith("CSRF Failed")) throw error;
    await renewCsrfToken();
    return send(method, route, body, headers);
  }
}

async function send(method, route, body, headers) {
  const { pathname, search } = new URL(route, `${location.origin}/api/v1/`);
  const response = await fetch(pathname + search, {
    method,
    headers: { "Content-Type": "application/json", "X-CSRFToken": csrfToken(), ...headers },
    body: method === "GET" ? undefined : JSON.stringify(body ?? {}),
  }).catch(() => {
    throw new ApiError(0, { detail: "The server does not answer." });
  });
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new ApiError(response.status, response.status === 401 ? { detail: SIGNED_OUT } : (answer ?? {}));
  return answer;
}
