// ANSI's colours and emphases, as styles.

const SWITCHES = {
  1: { fontWeight: "700" }, 2: { opacity: ".7" }, 3: { fontStyle: "italic" }, 4: { textDecoration: "underline" },
  22: { fontWeight: "", opacity: "" }, 23: { fontStyle: "" }, 24: { textDecoration: "" },
  39: { color: "" }, 49: { backgroundColor: "" },
};

/** The style after `ESC [ codes m`. */
export function restyled(style, codes) {
  while (codes.length) {
    const code = codes.shift();
    const [tens, ones] = [Math.floor(code / 10), code % 10];
    if (code === 0) style = {};
    else if (SWITCHES[code]) style = { ...style, ...SWITCHES[code] };
    else if (tens === 3 || tens === 9) style = { ...style, color: ones === 8 ? extended(codes) : indexed(ones) };
    // Tinted only, so that any text stays readable on it in both themes.
    else if (tens === 4 || tens === 10) style = { ...style, backgroundColor: `color-mix(in srgb, ${ones === 8 ? extended(codes) : indexed(ones)} 25%, transparent)` };
  }
  return style;
}

const extended = (codes) => (codes.shift() === 5 ? indexed(codes.shift()) : blended(codes.splice(0, 3)));

/** The program chose it for one background, so it is drawn towards the theme's own text. */
const blended = (rgb) => `color-mix(in srgb, rgb(${rgb.join(" ")}) 70%, var(--text))`;

function indexed(index) {
  if (index < 16) return `var(--ansi-${index % 8})`;
  if (index >= 232) return blended(Array(3).fill(8 + (index - 232) * 10));
  return blended([36, 6, 1].map((unit) => Math.floor((index - 16) / unit) % 6).map((level) => level && 55 + level * 40));
}
