// An element with data-key is focused or clicked by that key. j and k walk the rows of a table, and x selects one.

const TYPED_INTO = "input:not([type=checkbox]), textarea, select, dialog *";

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return escape(event);
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches(TYPED_INTO)) return;
  const target = [...document.querySelectorAll("[data-key]")].find((found) => found.dataset.key === event.key);
  const row = event.target.closest("tbody tr");
  if (target?.matches("input")) target.focus();
  else if (target) target.click();
  else if (event.key === "j" || event.key === "k") step(row, event.key === "j" ? 1 : -1);
  else if (event.key === "x") row?.querySelector("[type=checkbox]")?.click();
  else return;
  event.preventDefault();
});

function step(from, by) {
  const rows = [...document.querySelectorAll("tbody tr:has(a)")];
  rows[Math.max(rows.indexOf(from) + by, 0)]?.querySelector("a").focus();
}

/** Leaves the search box with its text, so that the other keys work again; closes the menu and the messages. */
function escape(event) {
  if (event.target.matches("input[data-key]")) {
    event.preventDefault();
    event.target.blur();
  }
  document.getElementById("toasts").replaceChildren();
  const menu = document.querySelector(".menu[open]");
  menu?.querySelector("summary").focus();
  menu?.removeAttribute("open");
}
