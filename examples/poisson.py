"""Solve a 2-D Poisson problem with SciPy's conjugate gradients. Usage: poisson.py [DEVICE]"""

import sys

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

import ferry

side = 200
line = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
laplacian = sp.kronsum(line, line)
heat = np.ones(side * side)

matrix = ferry.SparseMatrix(laplacian, device=sys.argv[1] if sys.argv[1:] else "auto")
temperature, _ = cg(matrix, heat)

print(matrix)
print(f"residual {np.linalg.norm(laplacian @ temperature - heat) / np.linalg.norm(heat):.1e}")
