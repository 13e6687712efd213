"""Draw the gallery's pictures again: python examples/pictures/redraw.py [NAME]..."""

import subprocess
import sys
from pathlib import Path

from PIL import Image

HERE = Path(__file__).resolve().parent

for name in sys.argv[1:] or sorted(script.stem for script in HERE.parent.glob("*.py")):
    subprocess.run([sys.executable, HERE.parent / f"{name}.py"], cwd=HERE, check=True)
    picture = HERE / f"{name}.png"
    # A palette makes the file a third of the size
    small = Image.open(picture).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    small.save(picture, optimize=True)
