/** Colours come from the style sheet, where they follow the theme. */

export interface Colour {
  css: string;
  /** As one little-endian pixel, without its alpha. */
  pixel: number;
  ink: string;
}

const SHADES = [0, 0.13, -0.11];

function colour(hex: string, shade: number): Colour {
  const digits = hex.length === 4 ? hex.replace(/\w/g, "$&$&") : hex;
  const [r, g, b] = [1, 3, 5].map((at) => {
    const value = Number.parseInt(digits.slice(at, at + 2), 16);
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
    this.events = categories.map((name) => SHADES.map((shade) => colour(this.get(name), shade)));
  }

  get(name: string): string {
    if (!this.known.has(name)) this.known.set(name, this.style.getPropertyValue(`--${name}`).trim());
    return this.known.get(name) as string;
  }

  state(label: string): Colour {
    return colour(this.get(`state-${label}`), 0);
  }

  /** Names within a category differ in shade, so that neighbours can be told apart. */
  event(category: number, name: number): Colour {
    return this.events[category][name % SHADES.length];
  }
}
