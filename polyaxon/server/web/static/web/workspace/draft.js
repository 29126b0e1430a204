// Keeps what was typed into a form in the browser, under the form's data-draft.

export class Draft {
  constructor(form) {
    this.key = form.dataset.draft;
    this.fields = [...form.querySelectorAll("input, textarea")];
  }

  get exists() {
    return this.fields.some((field) => field.value !== field.defaultValue);
  }

  restore() {
    const kept = JSON.parse(localStorage.getItem(this.key) ?? "{}");
    for (const field of this.fields) field.value = kept[field.name] ?? field.defaultValue;
  }

  save() {
    if (!this.exists) return this.forget();
    try {
      localStorage.setItem(this.key, JSON.stringify(Object.fromEntries(this.fields.map(({ name, value }) => [name, value]))));
    } catch {
      this.forget(); // the storage is full, and an older draft would mislead
    }
  }

  forget() {
    localStorage.removeItem(this.key);
  }
}
