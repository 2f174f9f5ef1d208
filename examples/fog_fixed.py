"""fog.py with its slow loop replaced by one operation on the whole array."""

from foggy import foggy_frames, to_host, xp


def dark_channel(image):
    """The darkest value near each pixel. Fog lifts it."""
    dark = image.min(axis=2)
    for axis in (0, 1):
        dark = xp.minimum(dark, xp.minimum(xp.roll(dark, 1, axis), xp.roll(dark, -1, axis)))
    return dark


def remove_fog(image):
    transmission = xp.clip(1 - 0.9 * dark_channel(image), 0.1, 1)[..., None]
    return xp.clip((image - 1) / transmission + 1, 0, 1)


def stretch_contrast(image):
    levels = (image * 255).astype(xp.uint8)
    histogram = xp.bincount(levels.ravel(), minlength=256)
    low, high = xp.searchsorted(histogram.cumsum(), xp.asarray([0.01 * levels.size, 0.99 * levels.size]))
    return xp.clip((image * 255 - float(low)) / max(float(high - low), 1), 0, 1)


def process_frame(frame):
    return to_host(stretch_contrast(remove_fog(xp.asarray(frame))))


def main():
    contrast = 0.0
    for frame in foggy_frames(20):
        contrast = process_frame(frame).std()
    print(f"Contrast rose from {frame.std():.3f} to {contrast:.3f}.")


if __name__ == "__main__":
    main()
