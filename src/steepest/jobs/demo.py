"""A real table to try Steepest on, with nothing to download."""

import polars as pl
from sklearn.datasets import load_breast_cancer

TARGET = "diagnosis"
ABOUT = (
    "Is a breast tumour benign or malignant? 569 biopsies, each with 30 measurements of its cells\n"
    "(Wolberg, Street and Mangasarian, University of Wisconsin; the copy in scikit-learn)."
)


def demo_table() -> pl.DataFrame:
    data = load_breast_cancer()
    frame = pl.DataFrame(data.data, schema=data.feature_names.tolist(), orient="row")
    return frame.with_columns(pl.Series(TARGET, data.target_names[data.target]))
