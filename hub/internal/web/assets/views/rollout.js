// Works out which version of an app each cluster runs.

import { naturally, splitImage } from '../lib/format.js';
import { healthOf, isTrouble, rank } from '../ui/status.js';

/**
 * @typedef {object} Rollout
 * @property {string} name an app, or a group of Applications
 * @property {string} image the repository whose versions are shown
 * @property {{app: any, version: string}[]} cells worst first; a version is "" without Pods, and "1 + 2" with two
 * @property {string[]} versions those of the cells, highest first
 */

/** Splits items by a key, keeping their order. */
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** One state for an app: its health, unless being stale is worse. */
export const standing = (app) => (app.freshness?.stale && rank(healthOf(app)) > rank('Stale') ? 'Stale' : healthOf(app));

/** @returns {Rollout[]} those in trouble, then those with mixed versions, then the rest */
export function rollouts(apps) {
  return [...groupBy(apps, (app) => app.group || app.name)].map(([name, members]) => {
    const images = members.map((app) => app.images.map(splitImage));
    const image = tellingImage(name, images.flat());
    const cells = members.map((app, i) => ({ app, version: versionOf(images[i], image) }))
      .sort((a, b) => rank(standing(a.app)) - rank(standing(b.app)) || naturally(a.app.cluster, b.app.cluster));
    const versions = [...new Set(cells.map((cell) => cell.version))].filter(Boolean).sort(naturally).reverse();
    return { name, image, cells, versions };
  }).sort((a, b) => calmness(a) - calmness(b) || naturally(a.name, b.name));
}

function calmness({ cells, versions }) {
  if (isTrouble(healthOf(cells[0].app))) return 0;
  return versions.length > 1 ? 1 : 2;
}

// Clusters often pull one image from different registries, so only the last part of its name counts.
const shortName = ({ repository }) => repository.split('/').at(-1);

function versionOf(images, image) {
  return [...new Set(images.filter((each) => shortName(each) === image).map((each) => each.version))].sort(naturally).join(' + ');
}

/** Prefers an image whose version differs, then one named like the app, so that a sidecar hides no rollout. */
function tellingImage(name, images) {
  const scored = [...groupBy(images, shortName)].map(([image, uses]) => {
    const differs = uses.some(({ version }) => version !== uses[0].version);
    return { image, score: 2 * differs + (name.includes(image) || image.includes(name)) };
  });
  return scored.sort((a, b) => b.score - a.score)[0]?.image ?? '';
}
