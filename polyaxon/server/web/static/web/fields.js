// Reads a form's fields into the body of a call.
//   name="quota.gpu"   is nested
//   data-type="list"   is split at commas; with data-edits it goes as add_NAME and remove_NAME
//   data-empty="null"  sends null when it is empty; otherwise an empty number is left out
//   data-units="Gi Mi" refuses a bare number, and suggests those units
// A form with data-edits sends only what its user changed, so it undoes nothing that others did meanwhile.

// A refresh changes a field's default, also under what is being typed. So the default is noted at the first keystroke.
const originals = new WeakMap();

document.addEventListener("input", ({ target }) => originals.has(target) || originals.set(target, defaultOf(target)));
document.addEventListener("reset", ({ target }) => [...target.elements].forEach((field) => originals.delete(field)));

export function bodyOf(form) {
  const body = {};
  for (const field of namedFields(form)) {
    const onlyEdits = "edits" in form.dataset;
    const original = originals.get(field) ?? defaultOf(field);
    if (onlyEdits && field.value === original) continue;
    const [key, inner] = field.name.split(".");
    const value = valueOf(field);
    if (onlyEdits && Array.isArray(value)) {
      const before = listIn(original);
      body[`add_${key}`] = value.filter((item) => !before.includes(item));
      body[`remove_${key}`] = before.filter((item) => !value.includes(item));
    } else body[key] = inner ? { ...body[key], [inner]: value } : value;
  }
  return body;
}

/** Makes a saved form's values its defaults, so that it follows the page's refreshes again. */
export function markSaved(form) {
  for (const field of namedFields(form)) {
    if (field.options) for (const option of field.options) option.defaultSelected = option.selected;
    else field.defaultValue = field.value;
  }
  form.reset();
}

/** Throws for a number with no unit, which the server would take in its smallest one. */
export function checkUnit(field) {
  const text = field.value.trim();
  if (!field.dataset.units || !(Number(text) > 0)) return;
  const choices = field.dataset.units.split(" ").map((unit) => text + unit);
  throw new Error(`${field.labels[0].firstChild.textContent.trim()}: ${text} has no unit; write ${choices.join(" or ")}.`);
}

// An item is a JSON string, or whatever comes before the next comma. `spec/tags.py` writes and reads the same.
const ITEM = /\s*("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")\s*(?:,|$)|([^,]*)(?:,|$)/g;

export const listIn = (text) =>
  [...text.matchAll(ITEM)].map(([, quoted, plain]) => (quoted ? JSON.parse(quoted) : plain.trim())).filter(Boolean);

const namedFields = (form) => [...(form.elements ?? [])].filter((field) => field.name && !field.disabled);

const defaultOf = (field) => (field.options ? [...field.options].find((option) => option.defaultSelected)?.value : field.defaultValue);

function valueOf(field) {
  checkUnit(field);
  if (field.type === "checkbox") return field.checked;
  if (field.dataset.empty === "null" && !field.value.trim()) return null;
  if (field.type === "number") return field.value === "" ? undefined : Number(field.value);
  return field.dataset.type === "list" ? listIn(field.value) : field.value;
}
