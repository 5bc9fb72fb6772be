// The language of the page, and words, numbers and times in it.

import { preferences } from "./storage.js";
import en from "./words-en.js";
import zh from "./words-zh.js";

const SECONDS = { year: 365 * 86400, month: 30 * 86400, day: 86400, hour: 3600, minute: 60 };

export const isChinese = () => (preferences.get("language") ?? navigator.language).startsWith("zh");
export const switchLanguage = () => preferences.set("language", isChinese() ? "en" : "zh");

export function locale() {
  if (isChinese()) return "zh-Hans";
  return /^en-[A-Z]{2}$/.test(navigator.language) ? navigator.language : "en";
}

const words = () => (isChinese() ? zh : en);

/** The text called `key`, with each `{name}` filled in. Of a pair of texts, the first is for a count of one. */
export function t(key, values = {}) {
  const found = words()[key];
  const text = Array.isArray(found) ? found[values.count === 1 ? 0 : 1] : found;
  const shown = (value) => (typeof value === "number" ? number(value) : value);
  return text.replace(/\{(\w+)\}/g, (_, name) => shown(values[name]));
}

export const word = (key) => words()[key];

/** Each value of a group that has a name, with that name. */
export const terms = (group) =>
  Object.entries(words())
    .filter(([key]) => key.startsWith(`${group}.`))
    .map(([key, name]) => [key.slice(group.length + 1), name])
    .sort(([, a], [, b]) => a.localeCompare(b, locale()));

/** The name of a value that comes from the server, which may be one that we have no word for. */
export const term = (group, value) => words()[`${group}.${value}`] ?? value;

export const number = (value) => value.toLocaleString(locale());

export const fullTime = (time) =>
  new Date(time).toLocaleString(locale(), { dateStyle: "medium", timeStyle: "short" });

export const timeOfDay = (time) => new Date(time).toLocaleTimeString(locale(), { timeStyle: "short" });

export const dayName = (time) => new Date(time).toLocaleDateString(locale(), { dateStyle: "full" });

export function relativeTime(time) {
  const ahead = (new Date(time) - Date.now()) / 1000;
  const [unit, length] = Object.entries(SECONDS).find(([, seconds]) => Math.abs(ahead) >= seconds) ?? [];
  return unit
    ? new Intl.RelativeTimeFormat(locale()).format(Math.round(ahead / length), unit)
    : t("time.now");
}

export const monthName = (month, options = { year: "numeric", month: "short" }) =>
  new Date(`${month}-15T12:00`).toLocaleString(locale(), options);
