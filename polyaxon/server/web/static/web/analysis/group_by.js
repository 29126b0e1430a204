// The form that chooses the grouping. It keeps the rest of the address, which other scripts may have changed.
const form = document.getElementById("group-by");

function regroup(event) {
  event.preventDefault();
  const url = new URL(location);
  for (const name of ["counted", "like", "cursor", "skip", "hide"]) url.searchParams.delete(name);
  for (const [name, value] of new FormData(form)) url.searchParams.set(name, value.trim());
  location.assign(url);
}

// A running sweep's default changes when its first seed finishes, which must not happen under an open page.
if (form.dataset.pins === "on" && !new URLSearchParams(location.search).has("group_by")) {
  const url = new URL(location);
  url.searchParams.set("group_by", form.elements.group_by.defaultValue);
  history.replaceState(null, "", url);
}

form.addEventListener("submit", regroup);
form.elements.counted?.addEventListener("change", regroup);
