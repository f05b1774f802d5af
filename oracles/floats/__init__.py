"""Float formats on arrays: decoding, exact arithmetic and rounding."""

import numpy as np

# Freeing one large block makes glibc keep smaller ones (see M_MMAP_THRESHOLD in mallopt(3)). Otherwise it hands
# temporary arrays back to the kernel, and page faults take a quarter of the evaluator's time.
np.empty(16 << 20, np.uint8)
