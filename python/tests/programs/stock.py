"""A PySpark program that knows nothing of Firesteel. With an argument, it is a Connect client."""

import sys

import fits
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import PCA
from pyspark.ml.regression import LinearRegression
from pyspark.sql import SparkSession
from pyspark.sql.utils import is_remote

spark = SparkSession.builder.getOrCreate()
assert is_remote() == (len(sys.argv) > 1)
rows = fits.frame(spark)
fits.check_all(rows, LogisticRegression, LinearRegression, KMeans, PCA)
assert LinearRegression(loss="huber", maxIter=1).fit(rows).scale != 1
KMeans(k=7).save("saved")
assert KMeans.load("saved").getK() == 7
