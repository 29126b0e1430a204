// Calls to the REST API, with the session's cookie.

class ApiError extends Error {
  constructor(status, answer) {
    super(answer.detail ?? `The server answered ${status}.`);
    this.status = status;
    this.problems = answer.problems ?? [];
  }
}

/** `route` is under /api/v1/, or else a `next` that the API gave. Gives null for an empty answer. */
export async function api(method, route, body, headers) {
  const { pathname, search } = new URL(route, `${location.origin}/api/v1/`);
  const token = document.querySelector("meta[name=csrf-token]").content;
  const response = await fetch(pathname + search, {
    method,
    headers: { "Content-Type": "application/json", "X-CSRFToken": token, ...headers },
    body: method === "GET" ? undefined : JSON.stringify(body ?? {}),
  }).catch(() => {
    throw new ApiError(0, { detail: "The server does not answer." });
  });
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new ApiError(response.status, answer ?? {});
  return answer;
}
