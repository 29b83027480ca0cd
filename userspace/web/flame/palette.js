// Colours by kind of frame.

/** In the order of FrameKind in frame_kind.h. */
export const FRAME_KINDS = [
  {title: 'Native', hue: 10, saturation: 88, lightness: 76},
  {title: 'C++, Rust', hue: 47, saturation: 88, lightness: 68},
  {title: 'Inlined', hue: 44, saturation: 70, lightness: 85},
  {title: 'Go', hue: 198, saturation: 74, lightness: 74},
  {title: 'Java, compiled', hue: 128, saturation: 46, lightness: 68},
  {title: 'Java, inlined', hue: 172, saturation: 50, lightness: 70},
  {title: 'Java, interpreted', hue: 90, saturation: 54, lightness: 81},
  {title: 'JVM stub', hue: 68, saturation: 26, lightness: 68},
  {title: 'JIT', hue: 148, saturation: 50, lightness: 70},
  {title: 'Kernel', hue: 29, saturation: 96, lightness: 66},
  {title: 'Function', hue: 20, saturation: 84, lightness: 77},
  {title: 'No symbol', hue: 20, saturation: 10, lightness: 76},
  {title: 'Cut or missing stack', hue: 340, saturation: 78, lightness: 70},
  {title: 'Group', hue: 220, saturation: 36, lightness: 82},
];
export const LABEL_KIND = FRAME_KINDS.length - 1;

/** @param {string} text */
export function hashText(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash;
}

/**
 * Red for more and blue for less, which colour-blind readers can tell apart too.
 * @param {number} growth From -1 to 1.
 * @param {boolean} dark
 */
export function colorOfChange(growth, dark) {
  if (growth === 0) return dark ? 'hsl(240 4% 62%)' : 'hsl(30 6% 87%)';
  const lightness = Math.round((dark ? 80 : 87) - 24 * Math.abs(growth));
  return `hsl(${growth > 0 ? 4 : 212} ${dark ? 76 : 88}% ${lightness}%)`;
}

/**
 * The shade follows from the name, so that neighbours differ and a function keeps its colour.
 * @param {number} kind
 * @param {string} name Empty for the kind's own colour.
 * @param {boolean} dark
 */
export function colorOfFrame(kind, name, dark) {
  const shade = name === '' ? 0 : ((hashText(name) >>> 8) % 9) / 4 - 1;
  const {hue, saturation, lightness} = FRAME_KINDS[kind];
  return `hsl(${hue + 3 * shade} ${saturation * (dark ? 0.72 : 1)}% ` +
      `${lightness + 4 * shade - (dark ? 9 : 0)}%)`;
}
