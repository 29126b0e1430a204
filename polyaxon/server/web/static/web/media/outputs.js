// The addresses of a run's output files.

export const outputUrl = (run, route, query) => `/api/v1/experiments/${run}/outputs/${route}/?${new URLSearchParams(query)}`;

export const fileUrl = (run, path, version = "") => outputUrl(run, "file", { path, version });
