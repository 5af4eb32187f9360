package dev.firesteel;

/**
 * The element-wise functions of a {@link ResidentMatrix}, in a form that changes it. Each returns
 * this object, so a whole chain is in place: {@code x.inPlace().add(bias).relu()}. It holds no
 * memory of its own, and needs no closing.
 *
 * <p>Another matrix is broadcast to this one's shape. It may share elements with this one, and then
 * counts as it was before the call.
 */
public final class InPlace extends Elementwise<InPlace> {
  private final ResidentMatrix matrix;

  InPlace(ResidentMatrix matrix) {
    this.matrix = matrix;
  }

  @Override
  ResidentMatrix source() {
    return matrix;
  }

  @Override
  InPlace result(long none) {
    return this;
  }
}
