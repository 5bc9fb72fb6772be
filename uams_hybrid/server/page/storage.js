// What the browser remembers. Where storage is forbidden, it lasts until the page is left.

function store(area) {
  const held = new Map();
  return {
    get(key) {
      try {
        return window[area].getItem(`uams.${key}`);
      } catch {
        return held.get(key) ?? null;
      }
    },
    set(key, value) {
      try {
        window[area].setItem(`uams.${key}`, value);
      } catch {
        held.set(key, value);
      }
    },
  };
}

export const preferences = store("localStorage");
export const ofThisTab = store("sessionStorage");
