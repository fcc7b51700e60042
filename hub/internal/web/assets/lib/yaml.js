// Writes JSON values as YAML, for reading manifests.

const PLAIN = /^[A-Za-z_/][\w./@=+-]*(?:[: ][\w./@=+-]+)*$/;
const RESERVED = /^(true|false|null|yes|no|on|off|y|n)$/i;
// Lines that start with no space and hold no control character fit in a literal block.
const BLOCK = /^[^\s\p{C}][^\p{C}]*(\n[^\p{C}]*)+$/u;

const scalar = (value) => (typeof value === 'string' && PLAIN.test(value) && !RESERVED.test(value) ? value : JSON.stringify(value));
const isNested = (value) => typeof value === 'object' && value !== null && Object.keys(value).length > 0;
const indent = (line) => `  ${line}`;

/** @returns {string[]} */
export function yamlLines(value) {
  if (!isNested(value)) return scalarLines(value);
  if (Array.isArray(value)) {
    return value.flatMap((item) => yamlLines(item).map((line, i) => (i ? indent(line) : `- ${line}`)));
  }
  return Object.keys(value).sort().flatMap((key) => {
    const lines = yamlLines(value[key]);
    if (!isNested(value[key])) return [`${scalar(key)}: ${lines[0]}`, ...lines.slice(1).map(indent)];
    return [`${scalar(key)}:`, ...(Array.isArray(value[key]) ? lines : lines.map(indent))];
  });
}

function scalarLines(value) {
  if (typeof value !== 'string' || !BLOCK.test(value) || value.endsWith('\n\n')) return [scalar(value)];
  return [value.endsWith('\n') ? '|' : '|-', ...value.replace(/\n$/, '').split('\n')];
}
