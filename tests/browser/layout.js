// Finds what makes a page hard to use on a phone.
import assert from 'node:assert/strict';
import {takeScreenshots} from './browser.js';

/** Runs in the page. */
function inspectLayout(screenWidth) {
  const faults = [];
  const root = document.querySelector('dialog') ?? document.body;
  const nameOf = (element) => `<${element.localName}#${element.id}.${element.className}> ${element.textContent.slice(0, 30)}`;
  for (const element of [document.documentElement, root, ...root.querySelectorAll('*')]) {
    const scrolls = element === document.documentElement || /auto|scroll/.test(getComputedStyle(element).overflowX);
    const room = Math.min(element.clientWidth, screenWidth);
    if (scrolls && element.scrollWidth > room + 1) faults.push(`scrolls sideways: ${nameOf(element)}`);
  }
  for (const control of root.querySelectorAll('button, select, input, [role=option]')) {
    const {width, height, right} = control.getBoundingClientRect();
    if (width > 0 && (height < 32 || width < 32)) faults.push(`too small for a finger: ${nameOf(control)}`);
    if (right > screenWidth + 1) faults.push(`off the screen: ${nameOf(control)}`);
  }

  // What is left of a line of text after the boxes around it have cut it.
  const visiblePart = ({left, right, top, bottom}, element) => {
    for (; element !== root; element = element.parentElement) {
      if (getComputedStyle(element).overflowX === 'visible') continue;
      const box = element.getBoundingClientRect();
      [left, top] = [Math.max(left, box.left), Math.max(top, box.top)];
      [right, bottom] = [Math.min(right, box.right), Math.min(bottom, box.bottom)];
    }
    return {left, right, top, bottom};
  };
  const lines = [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const element = walker.currentNode.parentElement;
    if (!element.checkVisibility({visibilityProperty: true}) || element.closest('[role=tooltip]')) continue;
    const range = document.createRange();
    range.selectNode(walker.currentNode);
    const layer = element.closest('footer');  // It stays in sight, and lies over what scrolls.
    for (const box of range.getClientRects()) lines.push({element, layer, ...visiblePart(box, element)});
  }
  lines.forEach((a, index) => lines.slice(0, index).forEach((b) => {
    const overlaps = Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
        Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    if (overlaps && a.element !== b.element && a.layer === b.layer) faults.push(`overlap: ${nameOf(a.element)} and ${nameOf(b.element)}`);
  }));
  for (const name of root.querySelectorAll('.row > .name')) {
    if (name.checkVisibility() && name.clientWidth < 120) faults.push(`no room for a name: ${nameOf(name)}`);
  }
  return faults;
}

export const layoutFaults = (page) => page.evaluate(inspectLayout, page.viewport().width);

export async function tapThrough(page, title, selectors) {
  for (const selector of selectors) {
    await page.tap(selector);
    await takeScreenshots(page, `phone ${title} ${selector}`);
    assert.deepEqual(await layoutFaults(page), [], selector);
  }
}
