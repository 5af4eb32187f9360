/** Resident rows across a Spark cluster. Not public: anything here may change in any release. */
package dev.firesteel.internal.spark;
