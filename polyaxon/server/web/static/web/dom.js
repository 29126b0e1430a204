// Small things that scripts share. None of them takes markup, so users' text stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** An error stays until a click on it, or Escape. */
export function toast(text, kind = "good") {
  const shown = element("p", { className: `notice ${kind}`, onclick: () => shown.remove() }, text);
  byId("toasts").append(shown);
  if (kind !== "bad") setTimeout(() => shown.remove(), 4000);
}

export function confirmed(question, verb) {
  const dialog = byId("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** Puts a part of the view's state into the URL. An empty value takes it out. */
export function remember(state) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(state)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
}

export const recalled = (name) => new URLSearchParams(location.search).get(name);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
