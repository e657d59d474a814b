from typing import Optional

__all__ = ["__version__", "cuda"]
__version__ = '2.11.0+fake'  # fmt: skip
cuda: Optional[str] = "13.0"
