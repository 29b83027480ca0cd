// Draws lanes on a canvas. In each column of pixels, the states are stacked by their shares.
import {STATES, stateSwatch} from '../common/states.js';

const LANE_GAP = 2;

/**
 * The style sheet has them, and they depend on the theme.
 * @param {HTMLElement} parent On the page.
 */
function colorsOfStates(parent) {
  const swatches = STATES.map(({name}) => parent.appendChild(stateSwatch(name)));
  const colors = swatches.map((swatch) => getComputedStyle(swatch).backgroundColor);
  for (const swatch of swatches) swatch.remove();
  return colors;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Float32Array} shares
 * @param {string[]} colors
 * @param {number} floor
 * @param {number} height
 */
function paintLane(context, shares, colors, floor, height) {
  const columns = shares.length / STATES.length;
  const filled = new Float32Array(columns);
  colors.forEach((color, state) => {
    context.fillStyle = color;
    // Columns that look alike are one rectangle.
    let [left, low, high] = [0, 0, 0];
    for (let column = 0; column <= columns; column++) {
      const share = column < columns ? shares[column * STATES.length + state] : 0;
      const nextLow = share > 0 ? Math.round(height * Math.min(filled[column], 1)) : 0;
      const nextHigh = share > 0 ? Math.round(height * Math.min(filled[column] += share, 1)) : 0;
      if (nextLow === low && nextHigh === high) continue;
      if (high > low) context.fillRect(left, floor - high, column - left, high - low);
      [left, low, high] = [column, nextLow, nextHigh];
    }
  });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Float32Array[]} rows Each lane's shares, a column for each pixel of the width.
 * @param {number} laneHeight
 */
export function paintLanes(canvas, rows, laneHeight) {
  const context = canvas.getContext('2d');
  if (!context || !canvas.parentElement) return;
  const colors = colorsOfStates(canvas.parentElement);
  const height = Math.round(laneHeight * devicePixelRatio);
  const gap = Math.round(LANE_GAP * devicePixelRatio);
  canvas.width = (rows[0]?.length ?? 0) / STATES.length;
  canvas.height = rows.length * height;
  canvas.style.height = `${rows.length * laneHeight}px`;
  rows.forEach((shares, row) => paintLane(context, shares, colors, (row + 1) * height - gap / 2, height - gap));
}
