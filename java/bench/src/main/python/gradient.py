"""Times a gradient's two cuBLAS gemv passes over a resident f64 matrix, through PyTorch.

Each argument is `ROWSxCOLUMNS`, and each line of output is a median time in seconds. The
exponentials between the passes are left out, in the peer's favour.
"""

import statistics
import sys
import time


def median_seconds(rows: int, columns: int) -> float:
    import torch

    x = torch.rand(rows, columns, dtype=torch.float64, device="cuda")
    coefficients = torch.rand(columns, dtype=torch.float64, device="cuda")
    times = []
    for _ in range(25):
        torch.cuda.synchronize()
        start = time.perf_counter()
        torch.mv(x.T, torch.mv(x, coefficients))
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    for shape in sys.argv[1:]:
        try:
            print(median_seconds(*map(int, shape.split("x"))))
        except ImportError:
            print("NaN")


if __name__ == "__main__":
    main()
