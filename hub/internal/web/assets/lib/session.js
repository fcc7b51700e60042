// Keeps the user's token for as long as the tab lives.

const KEY = 'shoal.token';

export const token = () => sessionStorage.getItem(KEY);
export const forgetToken = () => sessionStorage.removeItem(KEY);

/** Accepts a token as people paste it: wrapped, quoted, or after "Bearer". */
export function keepToken(pasted) {
  const text = pasted.trim().replace(/^(authorization:\s*)?bearer\s+/i, '').replace(/\s/g, '').replace(/^(["'])(.*)\1$/, '$2');
  if (!/^[!-~]+$/.test(text)) throw new Error('That is not a token: one has only ASCII letters, digits and punctuation. Copy it again.');
  sessionStorage.setItem(KEY, text);
}
