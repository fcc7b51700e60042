// Divides a rectangle into near-square tiles of given weights.

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/**
 * @param {number[]} weights positive, largest first
 * @param {Box} frame
 * @returns {Box[]} in the order of weights
 */
export function treemap(weights, frame) {
  const scale = (frame.width * frame.height) / weights.reduce((a, b) => a + b, 0);
  const areas = weights.map((weight) => weight * scale);
  const boxes = [];
  let { x, y, width, height } = frame;
  while (boxes.length < areas.length) {
    const upright = width > height;
    const side = upright ? height : width;
    const row = nextRow(areas, boxes.length, side);
    const depth = row.reduce((a, b) => a + b) / side;
    let offset = 0;
    for (const area of row) {
      const length = area / depth;
      boxes.push(upright ? { x, y: y + offset, width: depth, height: length } : { x: x + offset, y, width: length, height: depth });
      offset += length;
    }
    if (upright) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return boxes;
}

/** Takes areas for as long as that makes the row's worst tile more square. */
function nextRow(areas, start, side) {
  let total = 0;
  let best = Infinity;
  let end = start;
  for (; end < areas.length; end++) {
    total += areas[end];
    const square = (total / side) ** 2;
    const worst = Math.max(areas[start] / square, square / areas[end]);
    if (worst > best) break;
    best = worst;
  }
  return areas.slice(start, end);
}
