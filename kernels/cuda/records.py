"""What Python and the CUDA source must agree on. `source.py` writes these out as C++."""

import numpy as np

from ..program import integers
from ..rule import Rule

THREADS = 256  # in every block
PANEL = 32  # a packed weight's rows are padded to this many numbers
CHUNK_ROWS = 64  # rows that one block takes through a routine together
TILE_OUTPUTS = 16 * 256  # the most numbers in one tile of a product
OUTER_COLUMNS = 128  # of a tile of a weight's gradient
ENTRIES = 32  # weights in one launch of the optimiser; a kernel's arguments hold 4 KB
NORM_BLOCKS = 32  # that share one gradient's sum of squares

JOB = integers(
    # These change with every pass.
    "schedule arrivals inputs targets categories output seed scratch child_scratch_area split_sums states kept "
    # These are set for the backward pass.
    "output_errors messages input_errors partials gradients row_gradients splits "
    # These are fixed.
    "places instructions routines weights barriers spread weight_count packed "
    "state_stride input_width input_stride target_width output_width node_scratch child_scratch"
)
# A weight is a matrix of `features` columns. Its packed forms are at these offsets, or -1 where none is needed.
# Its gradient is made by blocks from `first_block` on: `splits` for each tile, which is `tile_height` high.
PLACE = integers("source features panels transposed_panels gradient partial first_block splits tile_height")

# `chosen` lists the rows of the weight that the gradient has, or is 0 for all.
ENTRY = np.dtype(
    [*integers("weight mean square columns gradient stride rows chosen").descr, ("rate", "f8"), ("l2", "f8")],
    align=True,
)
RULE = np.dtype([(name, "f8") for name in Rule._fields], align=True)
# `extra_scale` is the address of a double that multiplies the rule's scale, or 0.
BATCH = np.dtype([*integers("extra_scale sums").descr, ("rule", RULE), ("entries", ENTRY, (ENTRIES,))], align=True)
CLIP = np.dtype([*integers("sums count extra_scale out").descr, ("scale", "f8"), ("limit", "f8")], align=True)
SEGMENTS = integers("out values width count targets starts listed largest")
