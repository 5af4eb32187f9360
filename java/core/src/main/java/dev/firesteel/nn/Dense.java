package dev.firesteel.nn;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.internal.Arguments.positive;

import dev.firesteel.Axis;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.internal.Bridge;
import dev.firesteel.internal.jni.NativeLayers;

/**
 * A fully connected layer: data * weights + bias.
 *
 * <p>The weights have a row for each input and a column for each output. For weights stored the
 * other way, pass their {@link ResidentMatrix#transpose()}, which copies nothing. A bias is a row
 * or a column with one element for each output. The gradients of both are summed over the batch.
 */
public final class Dense {
  private final int inputs;
  private final int outputs;

  /**
   * Creates a layer.
   *
   * @param inputs the columns of a batch that goes in
   * @param outputs those of one that comes out
   */
  public Dense(int inputs, int outputs) {
    this.inputs = positive(inputs, "inputs");
    this.outputs = positive(outputs, "outputs");
  }

  /**
   * Counts the inputs.
   *
   * @return their number
   */
  public int inputs() {
    return inputs;
  }

  /**
   * Counts the outputs.
   *
   * @return their number
   */
  public int outputs() {
    return outputs;
  }

  /**
   * Multiplies a batch by the weights.
   *
   * @param data an example in each row
   * @param weights inputs x outputs
   * @return a row for each example
   */
  public ResidentMatrix forward(ResidentMatrix data, ResidentMatrix weights) {
    checkBatch("data", data, inputs, "inputs");
    checkWeights(weights, data);
    return data.multiply(weights);
  }

  /**
   * Multiplies a batch by the weights, and adds the bias to each row.
   *
   * @param data an example in each row
   * @param weights inputs x outputs
   * @param bias one element for each output
   * @return a row for each example
   */
  public ResidentMatrix forward(ResidentMatrix data, ResidentMatrix weights, ResidentMatrix bias) {
    checkPartner("bias", bias, notNull(data, "data"));
    if (Math.min(bias.rows(), bias.columns()) != 1 || bias.rows() * bias.columns() != outputs) {
      throw wrong("bias", bias, "be a vector with one element for each of " + outputs + " outputs");
    }
    ResidentMatrix result = forward(data, weights);
    try (ResidentMatrix turned = bias.rows() == 1 ? null : bias.transpose()) {
      result.inPlace().add(turned == null ? bias : turned);
      return result;
    } catch (RuntimeException failure) {
      result.close();
      throw failure;
    }
  }

  /**
   * Carries a gradient back to the data.
   *
   * @param weights those of the forward pass
   * @param outputGradient the gradient of the forward pass's result
   * @return the gradient of its data
   */
  public ResidentMatrix backwardData(ResidentMatrix weights, ResidentMatrix outputGradient) {
    checkBatch("outputGradient", outputGradient, outputs, "outputs");
    checkWeights(weights, outputGradient);
    try (ResidentMatrix turned = weights.transpose()) {
      return outputGradient.multiply(turned);
    }
  }

  /**
   * Carries a gradient back to the weights.
   *
   * @param data that of the forward pass
   * @param outputGradient the gradient of the forward pass's result
   * @return the gradient of its weights
   */
  public ResidentMatrix backwardWeights(ResidentMatrix data, ResidentMatrix outputGradient) {
    checkBatch("data", data, inputs, "inputs");
    checkBatch("outputGradient", outputGradient, outputs, "outputs");
    checkPartner("outputGradient", outputGradient, data);
    if (outputGradient.rows() != data.rows()) {
      throw wrong("outputGradient", outputGradient, "have the " + data.rows() + " rows of data");
    }
    try (ResidentMatrix turned = data.transpose()) {
      return turned.multiply(outputGradient);
    }
  }

  /**
   * Carries a gradient back to the bias.
   *
   * @param outputGradient the gradient of the forward pass's result
   * @return the gradient of its bias, as a row
   */
  public ResidentMatrix backwardBias(ResidentMatrix outputGradient) {
    checkBatch("outputGradient", outputGradient, outputs, "outputs");
    return outputGradient.sum(Axis.EACH_COLUMN);
  }

  private void checkWeights(ResidentMatrix weights, ResidentMatrix batch) {
    checkPartner("weights", weights, batch);
    if (weights.rows() != inputs || weights.columns() != outputs) {
      throw wrong("weights", weights, "be " + inputs + " x " + outputs + ": inputs x outputs");
    }
  }

  private static void checkBatch(String name, ResidentMatrix batch, int columns, String what) {
    if (notNull(batch, name).columns() != columns) {
      throw wrong(name, batch, "have a column for each of " + columns + " " + what);
    }
  }

  /** The product would refuse it too, but under the name of its own argument. */
  private static void checkPartner(String name, ResidentMatrix matrix, ResidentMatrix batch) {
    NativeLayers.checkPartner(name, Bridge.handle(matrix, name), Bridge.handle(batch, "data"));
  }

  private static IllegalArgumentException wrong(String name, ResidentMatrix matrix, String must) {
    return new IllegalArgumentException(
        name + " is " + matrix.rows() + " x " + matrix.columns() + ", but must " + must);
  }

  @Override
  public String toString() {
    return "Dense[" + inputs + " to " + outputs + "]";
  }
}
