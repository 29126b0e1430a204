// Sends a form once however it is clicked. One that the browser posts itself first gets a current CSRF token.
import { currentSession, isOfAnotherUser } from "./session.js";

const ACTS = "form button, form [type=submit], [data-call], [data-tensorboard], [data-open-app], [data-bulk]";
const RETRY_AFTER = 15_000; // nothing tells a page that its user has cancelled the navigation
let [sending, ready] = [null, null];

// The second click of a double click may come after a quick answer, and even land on another button.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest(ACTS)?.matches(":not([type=button])")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  { capture: true },
);

// It listens on the window, and so after the scripts that send a form themselves.
addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  const token = form.elements.csrfmiddlewaretoken;
  if (!token || event.defaultPrevented || form === ready) return;
  event.preventDefault();
  if (form === sending) return;
  sending = form;
  const session = await currentSession();
  // With the old token the server refuses a form that was opened as somebody else.
  if (session && (!isOfAnotherUser(session) || form.matches("[action$='/logout/']"))) token.value = session.token;
  document.body.dataset.leaving = "yes"; // or a refresh that finds the user signed out would cut the navigation short
  ready = form;
  form.requestSubmit(submitter);
  ready = null;
  setTimeout(stay, RETRY_AFTER);
});

addEventListener("pageshow", ({ persisted }) => persisted && stay());

function stay() {
  sending = null;
  delete document.body.dataset.leaving;
}
