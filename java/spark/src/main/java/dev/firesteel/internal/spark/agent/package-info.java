/** The Java agent. Not public: anything here may change in any release. */
package dev.firesteel.internal.spark.agent;
