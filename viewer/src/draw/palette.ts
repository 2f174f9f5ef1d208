/** Colours come from the style sheet, where they follow the theme. */

export interface Colour {
  css: string;
  /** As one little-endian pixel, without its alpha. */
  pixel: number;
  ink: string;
}

const SHADES = [0, 0.13, -0.11];
// These have many names, so theirs also lean towards another hue.
const VARIED = ["kernel", "function", "operator", "loop"];
const LEANINGS = ["", "accelerator", "launch", "communication", "keyword"];
const LEAN = 0.38;

function channels(hex: string): number[] {
  const digits = hex.length === 4 ? hex.replace(/\w/g, "$&$&") : hex;
  return [1, 3, 5].map((at) => Number.parseInt(digits.slice(at, at + 2), 16));
}

function colour(hex: string, shade: number, towards = hex): Colour {
  const [r, g, b] = channels(hex).map((own, at) => {
    const value = own + LEAN * (channels(towards)[at] - own);
    return Math.round(shade > 0 ? value + (255 - value) * shade : value * (1 + shade));
  });
  const ink = 0.299 * r + 0.587 * g + 0.114 * b > 135 ? "#10151c" : "#ffffff";
  return { css: `rgb(${r},${g},${b})`, pixel: r | (g << 8) | (b << 16), ink };
}

export class Palette {
  private readonly style = getComputedStyle(document.documentElement);
  private readonly known = new Map<string, string>();
  private readonly events: Colour[][];

  constructor(categories: string[]) {
    this.events = categories.map((name) => {
      const leanings = VARIED.includes(name) ? LEANINGS : [""];
      return Array.from({ length: leanings.length * SHADES.length }, (_, at) =>
        colour(this.get(name), SHADES[at % SHADES.length], this.get(leanings[at % leanings.length] || name)),
      );
    });
  }

  get(name: string): string {
    if (!this.known.has(name)) this.known.set(name, this.style.getPropertyValue(`--${name}`).trim());
    return this.known.get(name) as string;
  }

  state(label: string): Colour {
    return colour(this.get(`state-${label}`), 0);
  }

  /** Names within a category differ in colour, so that patterns show. */
  event(category: number, name: number): Colour {
    return this.events[category][name % this.events[category].length];
  }
}
