/** What the Spark estimators are built on. Not public: anything here may change in any release. */
package dev.firesteel.internal.spark;
