"""MLlib's estimators, trained by Firesteel on a GPU or the CPU. Change the import and nothing else.

They take PySpark's own parameters and return its own models. The package adds its jar to a
running session by itself.
"""

from firesteel._estimators import PCA, KMeans, LinearRegression, LogisticRegression
from firesteel._jar import jar_path

__all__ = ["PCA", "KMeans", "LinearRegression", "LogisticRegression", "jar_path"]
