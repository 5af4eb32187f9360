"""Whole jobs by the package: pipelines, kept rows, reports and loaded stages."""

import fits
import numpy as np
from pyspark import ml
from pyspark.ml import classification, evaluation, feature, tuning
from pyspark.sql import SparkSession, functions

import firesteel
from firesteel import FitReport, LogisticRegression, MulticlassClassificationEvaluator

spark = SparkSession.builder.getOrCreate()
rows = fits.frame(spark).withColumn("label", functions.expr("label + int(a > 0.5)")).cache()

scaler = feature.StandardScaler(inputCol="features", outputCol="scaled")
logistic = classification.LogisticRegression(regParam=0.1, tol=1e-9)
each = classification.OneVsRest(classifier=logistic, featuresCol="scaled", parallelism=2)
stock = ml.Pipeline(stages=[scaler, each])
expected = stock.fit(rows)
assert FitReport.of(scaler) is None

stock.save("pipeline")
ours = firesteel.Pipeline.load("pipeline")
assert type(ours.getStages()[1].getClassifier()) is firesteel.LogisticRegression
model = ours.fit(rows)
for own, theirs in zip(model.stages[1].models, expected.stages[1].models, strict=True):
    assert np.allclose(own.coefficients, theirs.coefficients, atol=1e-5)
# The first class reads its column from Spark's cache, and the others share that reading.
assert [report.used_kept_rows for report in FitReport.all()] == [False, False, True, True]
report = FitReport.of(model.stages[0])
assert (report.rows, report.features, report.fallback) == (120, 2, None)
ours.save("again")
assert type(ml.Pipeline.load("again")) is ml.Pipeline

alone = firesteel.accelerate(each).setFeaturesCol("features")
alone.fit(rows)
assert sorted(report.used_kept_rows for report in FitReport.all()[4:]) == [False, True, True]

grid = tuning.ParamGridBuilder().addGrid(logistic.regParam, [1.0, 0.1]).build()
metric = evaluation.MulticlassClassificationEvaluator()
tuner = tuning.CrossValidator(estimator=logistic, estimatorParamMaps=grid, evaluator=metric)
assert firesteel.accelerate(tuner).fit(rows).bestModel.getRegParam() == 0.1
assert FitReport.of(tuner).converged
assert type(tuner.getEstimator()) is classification.LogisticRegression

pca = firesteel.PCA(k=1, inputCol="both", outputCol="scores")
last = firesteel.LogisticRegression(featuresCol="scores", regParam=0.1)
stages = ml.Pipeline(
    stages=[feature.VectorAssembler(inputCols=["a", "b"], outputCol="both"), pca, last]
)
grid = tuning.ParamGridBuilder().addGrid(pca.k, [1, 2]).build()
tuner = tuning.CrossValidator(estimator=stages, estimatorParamMaps=grid, evaluator=metric, seed=2)
model = firesteel.accelerate(tuner).fit(rows)
assert FitReport.of(tuner).rows == 120 and model.bestModel.stages[1].getK() == 2
assert np.allclose(model.avgMetrics, tuner.fit(rows).avgMetrics)
assert model.transform(rows).columns == tuner.fit(rows).transform(rows).columns

looping = firesteel.CrossValidator(estimator=alone, estimatorParamMaps=[{}], evaluator=metric)
looping.setNumFolds(2).fit(rows)
assert "written in Python" in FitReport.of(looping).fallback

with firesteel.keep(rows):
    weak = LogisticRegression(regParam=1).fit(rows)  # reads the rows
    strong = LogisticRegression().fit(rows)  # reads nothing
    f1 = MulticlassClassificationEvaluator().evaluate(strong.transform(rows))
assert [FitReport.of(model).used_kept_rows for model in (weak, strong)] == [False, True]
assert np.isclose(f1, metric.evaluate(strong.transform(rows)))

with firesteel.keep(rows):
    matrix = firesteel.Correlation.corr(rows, "features").first()[0]
    assert FitReport.of(firesteel.KMeans().fit(rows)).used_kept_rows
assert np.allclose(matrix.toArray(), np.corrcoef(fits.X.T))
assert not FitReport.of(firesteel.KMeans().fit(rows)).used_kept_rows
spark.stop()
