"""A small drawn catalogue, for trying the library without any data."""

import csv
import random
from pathlib import Path

from PIL import Image, ImageDraw

from mm_attr.catalogue.layout import Layout

LAYOUT = Layout(attributes=("category", "type", "colour", "pattern"))
BLANK_SHARE = 0.15
SIZE = (64, 80)

# Each garment has a category, names for titles, and the right half of its outline on a
# 100 by 100 canvas, as x y pairs from the centre line down.
GARMENTS = {
    "T-shirt": ("Tops", ["t-shirt", "tee"], "0 22 10 16 40 30 33 45 22 40 22 82 0 82"),
    "Jumper": ("Tops", ["jumper", "sweater"], "0 18 10 14 30 22 45 76 35 78 23 42 23 82 0 82"),
    "Vest": ("Tops", ["vest", "tank top"], "0 32 9 14 15 14 22 42 22 84 0 84"),
    "Trousers": ("Bottoms", ["trousers", "chinos"], "0 8 20 8 27 94 8 94 0 36"),
    "Shorts": ("Bottoms", ["shorts", "bermudas"], "0 28 24 28 33 68 5 72 0 52"),
    "Skirt": ("Bottoms", ["skirt", "a-line skirt"], "0 26 16 26 40 76 0 80"),
    "Dress": ("Dresses", ["dress", "day dress"], "0 16 8 6 16 8 13 40 38 92 0 95"),
}
COLOURS = {
    "Black": (30, 30, 34),
    "Navy": (28, 44, 110),
    "Light Blue": (125, 180, 230),
    "Red": (200, 40, 45),
    "Green": (45, 135, 75),
    "Yellow": (235, 200, 55),
}
PATTERNS = ("Plain", "Striped", "Dotted")
STYLES = ("Classic", "Relaxed", "Slim", "Everyday", "Weekend", "Soft", "Light", "Essential")
FABRICS = ("cotton", "linen", "jersey", "organic cotton", "wool blend", "recycled")


def draw_catalogue(
    folder: Path,
    products: int = 500,
    seed: int = 0,
    table: Path | None = None,
    labelled: int | None = None,
) -> Path:
    """Write `catalogue.csv` and its photos into `folder`, with some cells left blank.

    Only the first `labelled` products have any label.
    """
    generator = random.Random(seed)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    path = table or folder / "catalogue.csv"
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "title", "image", *LAYOUT.attributes])
        for number in range(1, products + 1):
            kind, colour, pattern = (generator.choice([*x]) for x in (GARMENTS, COLOURS, PATTERNS))
            category, names, outline = GARMENTS[kind]
            photo = f"images/{number:04}.png"
            _draw(outline, COLOURS[colour], pattern, generator).save(folder / photo)
            # Titles often leave out the colour and the pattern, so the photo has work to do.
            details = [word.lower() for word in (colour, pattern) if generator.random() < 0.5]
            style, fabric, name = map(generator.choice, (STYLES, FABRICS, names))
            cells = [
                "" if generator.random() < BLANK_SHARE else value
                for value in (category, kind, colour, pattern)
            ]
            if labelled is not None and number > labelled:
                cells = [""] * len(cells)
            writer.writerow(
                [f"{number:04}", " ".join([style, *details, fabric, name]), photo, *cells]
            )
    return path


def _draw(
    outline: str, colour: tuple[int, ...], pattern: str, generator: random.Random
) -> Image.Image:
    canvas = (100, 100)
    cloth = Image.new("RGB", canvas, tuple(c + generator.randint(-15, 15) for c in colour))
    pen, spacing = ImageDraw.Draw(cloth), generator.randint(10, 14)
    for y in range(generator.randrange(spacing), 100, spacing):
        if pattern == "Striped":
            pen.line([0, y, 100, y], fill="whitesmoke", width=3)
        elif pattern == "Dotted":
            for x in range(y % 7, 100, spacing):
                pen.circle((x, y), 2, fill="whitesmoke")

    numbers = [int(number) for number in outline.split()]
    half = list(zip(numbers[::2], numbers[1::2], strict=True))
    scale, centre = generator.uniform(0.85, 1.05), 50 + generator.uniform(-3, 3)
    points = [*half, *((-x, y) for x, y in reversed(half))]
    shape = Image.new("L", canvas)
    ImageDraw.Draw(shape).polygon([(centre + x * scale, y * scale) for x, y in points], fill=255)
    return Image.composite(cloth, Image.new("RGB", canvas, "white"), shape).resize(SIZE)
