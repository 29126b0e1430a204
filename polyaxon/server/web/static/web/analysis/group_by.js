// The form that chooses the grouping. It keeps the rest of the address, which other scripts may have changed.
const form = document.getElementById("group-by");

function regroup(event) {
  event.preventDefault();
  const url = new URL(location);
  for (const name of ["counted", "like", "cursor", "skip", "hide"]) url.searchParams.delete(name);
  for (const [name, value] of new FormData(form)) url.searchParams.set(name, value.trim());
  location.assign(url);
}

form.addEventListener("submit", regroup);
form.elements.counted?.addEventListener("change", regroup);
