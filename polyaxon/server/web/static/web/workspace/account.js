// Shows a new token once, and has a new password typed twice.
import { byId, toast } from "../dom.js";

const dialog = byId("secret");
const password = byId("new-password");

byId("new-token").addEventListener("answered", ({ target, detail: { token } }) => {
  target.reset();
  byId("token").textContent = token;
  byId("command").textContent = `export POLYAXON_HOST=${location.origin} POLYAXON_TOKEN=${token}`;
  dialog.showModal();
});

dialog.addEventListener("close", () => {
  for (const button of dialog.querySelectorAll("[data-copies]")) {
    byId(button.dataset.copies).replaceChildren();
    button.textContent = "Copy";
  }
});

dialog.addEventListener("click", ({ target }) => {
  if (!target.dataset.copies) return;
  // navigator.clipboard exists only over https and on localhost.
  getSelection().selectAllChildren(byId(target.dataset.copies));
  if (document.execCommand("copy")) target.textContent = "Copied";
});

password.addEventListener("input", () => {
  const again = byId("again").control;
  again.setCustomValidity(again.value === password.elements.new_password.value ? "" : "The two passwords differ.");
});

password.addEventListener("answered", () => {
  password.reset();
  toast("Your password is set.");
});
