// The menu in which params and metrics are chosen.

const form = document.getElementById("columns");

form?.querySelector("[type=search]").addEventListener("input", ({ target }) => {
  for (const label of form.querySelectorAll("label")) {
    label.hidden = !label.textContent.toLowerCase().includes(target.value.toLowerCase());
  }
});

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  const url = new URL(location);
  url.searchParams.set("columns", [...form.querySelectorAll(":checked")].map((box) => box.value).join(","));
  location.assign(url);
});
