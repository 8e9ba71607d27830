"""Split H&M's articles into train.csv and test.csv, with 1,000 product codes for the test.

python benchmarks/hm_split.py hm/articles.csv
"""

from pathlib import Path

import numpy as np
import pandas as pd
import typer

TEST_CODES = 1000


def main(articles: Path) -> None:
    table = pd.read_csv(articles, dtype=str, keep_default_na=False)
    table = table[table["detail_desc"] != ""]
    codes = np.random.default_rng(0).permutation(sorted(set(table["product_code"])))
    is_test = table["product_code"].isin(codes[:TEST_CODES])
    table[~is_test].to_csv(articles.with_name("train.csv"), index=False)
    table[is_test].to_csv(articles.with_name("test.csv"), index=False)


if __name__ == "__main__":
    typer.run(main)
