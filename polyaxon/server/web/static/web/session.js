// Keeps an old tab working: each sign-in, in whichever tab, makes the CSRF tokens of open pages void.

const meta = (page, name) => page.querySelector(`meta[name=${name}]`);

export const csrfToken = () => meta(document, "csrf-token").content;

/** The token and the user of a page that is loaded now; null if the server does not answer. */
export async function currentSession() {
  const text = await fetch("/account/").then((response) => response.text()).catch(() => "");
  const page = new DOMParser().parseFromString(text, "text/html");
  return meta(page, "csrf-token") && { token: meta(page, "csrf-token").content, user: meta(page, "user").content };
}

export function isOfAnotherUser(session) {
  const own = meta(document, "user").content;
  return Boolean(session?.user && own && session.user !== own);
}

/** Throws if another user has signed in, for whom this page's buttons were not meant. */
export async function renewCsrfToken() {
  const session = await currentSession();
  if (isOfAnotherUser(session)) {
    throw new Error(`This browser is now signed in as ${session.user}, so nothing was changed. Load the page again.`);
  }
  if (session) meta(document, "csrf-token").content = session.token;
}
