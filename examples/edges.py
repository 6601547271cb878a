"""Find the edges of an image. Usage: edges.py IN.png OUT.png [DEVICE]"""

import sys

import ferry

source, target, *device = sys.argv[1:]
edges = ferry.sobel(ferry.read_image(source), device=device[0] if device else "auto")
ferry.write_image(target, edges)
print(f"{(edges > 100).mean():.1%} of the pixels are on a strong edge")
