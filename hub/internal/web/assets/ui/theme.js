// Light or dark: the system's choice, until the user makes the other one.

const KEY = 'shoal.theme';

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? 'system';
}

export function switchTheme() {
  if (localStorage.getItem(KEY)) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark');
  applyTheme();
}
