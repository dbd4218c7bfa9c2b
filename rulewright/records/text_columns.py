"""Text in frames, held the same way under every supported pandas.

Before pandas 3, the type "str" turns a gap into the word "None", and text is otherwise held as Python objects.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

# Arrow text with NaN for a gap. pandas 3 calls it "str", and pandas 2.2 has it under another name.
TEXT = pd.StringDtype("pyarrow_numpy") if pd.__version__.startswith("2.2.") else pd.StringDtype("pyarrow", np.nan)
# For the `types_mapper` of Arrow's `to_pandas`.
ARROW_TEXT = {pa.string(): TEXT, pa.large_string(): TEXT}


def with_text_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its columns of Python strings as TEXT, as pandas 3 makes them of its own accord."""
    texts = [name for name, cells in frame.items() if cells.dtype == object and infer_dtype(cells) == "string"]
    return frame.astype(dict.fromkeys(texts, TEXT)) if texts else frame
