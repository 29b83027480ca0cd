// What a reader does with the lanes of a recording.
import {textOf, textsOf, viewKey} from './browser.js';

/** Where a thread's lane is on the screen, at a share of the axis. */
export async function lanePoint(page, thread, share) {
  const row = (await textsOf(page, '.lane-names > div')).indexOf(thread);
  if (row < 0) throw new Error(`the lane of ${thread} is not in sight`);
  const {y, height} = await (await page.$(`.lane-names > :nth-child(${row + 1})`)).boundingBox();
  const {x, width} = await (await page.$('#lane-track')).boundingBox();
  return [x + share * width, y + height / 2];
}

/** Returns the tooltip's text. */
export async function pointAtLane(page, thread, share) {
  await page.mouse.move(...await lanePoint(page, thread, share));
  return textOf(page, '#lanes [role=tooltip]');
}

export async function dragOnLane(page, thread, from, to) {
  await page.mouse.move(...await lanePoint(page, thread, from));
  await page.mouse.down();
  await page.mouse.move(...await lanePoint(page, thread, to));
  await page.mouse.up();
}

/** The state whose colour a lane has at a share of the axis. */
export async function stateOnLane(page, thread, share) {
  return page.evaluate(([x, y]) => {
    const canvas = document.querySelector('#lanes canvas');
    const {left, top, width, height} = canvas.getBoundingClientRect();
    const [red, green, blue] = canvas.getContext('2d').getImageData(
        ((x - left) * canvas.width) / width, ((y - top) * canvas.height) / height, 1, 1).data;
    return [...document.querySelectorAll('#lanes .legend li')].find((entry) =>
      getComputedStyle(entry.firstChild).backgroundColor === `rgb(${red}, ${green}, ${blue})`)?.textContent;
  }, await lanePoint(page, thread, share));
}

/** The chosen range, in seconds. */
export const partOf = async (page) => (await viewKey(page, 'part'))?.split('-').map(Number);
