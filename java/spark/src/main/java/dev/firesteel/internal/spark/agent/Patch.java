package dev.firesteel.internal.spark.agent;

import java.util.List;
import java.util.Map;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.Label;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;
import org.apache.xbean.asm9.Type;

/**
 * Adds calls of {@code StockCalls} or {@code MatrixCalls} to a class. It uses the copy of ASM that
 * comes with Spark.
 */
final class Patch extends ClassVisitor {
  private static final String OBJECT = "java/lang/Object";
  private static final String DOUBLE = "java/lang/Double";
  private static final String ALL_METRICS = "getMetrics";
  private static final String DATASET = "Lorg/apache/spark/sql/Dataset;";
  private static final String STRING = "Ljava/lang/String;";
  private static final Map<Type, String> BOXES =
      Map.of(
          Type.INT_TYPE,
          "java/lang/Integer",
          Type.BOOLEAN_TYPE,
          "java/lang/Boolean",
          Type.DOUBLE_TYPE,
          DOUBLE);

  private final String owner;
  private final Choice choice;
  private boolean isApplied;

  /** Names the hook that a method is to call, or returns null. */
  private interface Choice {
    String hookFor(String name, String descriptor);
  }

  private Patch(ClassWriter writer, String hooks, Choice choice) {
    super(Opcodes.ASM9, writer);
    owner = "dev/firesteel/internal/spark/agent/" + hooks;
    this.choice = choice;
  }

  /** Patches the method of an estimator that returns this model, or those of an evaluator. */
  static byte[] ofStage(byte[] code, String method, String model) {
    String parameters = "(" + DATASET + ")";
    List<String> main = List.of(parameters + "D", parameters + "L" + model + ";");
    return apply(
        code,
        (name, descriptor) -> {
          if (name.equals(ALL_METRICS) && descriptor.startsWith(parameters)) {
            return name;
          }
          return name.equals(method) && main.contains(descriptor) ? "replace" : null;
        });
  }

  static byte[] ofCorrelation(byte[] code) {
    String full = "corr(" + DATASET + STRING + STRING + ")" + DATASET;
    return apply(code, (name, descriptor) -> full.equals(name + descriptor) ? name : null);
  }

  /**
   * Patches the matrix methods of these names and numbers of parameters, which call hooks of their
   * names.
   */
  static byte[] ofMethods(byte[] code, Map<String, Integer> arities) {
    return apply(
        code,
        "MatrixCalls",
        (name, descriptor) ->
            arities.getOrDefault(name, -1) == Type.getArgumentTypes(descriptor).length
                ? name
                : null);
  }

  static byte[] ofExperimentalMethods(byte[] code) {
    return apply(code, (name, descriptor) -> name.equals("<init>") ? "extend" : null);
  }

  private static byte[] apply(byte[] code, Choice choice) {
    return apply(code, "StockCalls", choice);
  }

  private static byte[] apply(byte[] code, String hooks, Choice choice) {
    ClassReader reader = new ClassReader(code);
    ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
    Patch patch = new Patch(writer, hooks, choice);
    reader.accept(patch, 0);
    if (!patch.isApplied) {
      throw new IllegalStateException("this Spark has no such method");
    }
    return writer.toByteArray();
  }

  @Override
  public MethodVisitor visitMethod(
      int access, String name, String descriptor, String signature, String[] exceptions) {
    MethodVisitor original = super.visitMethod(access, name, descriptor, signature, exceptions);
    String hook = choice.hookFor(name, descriptor);
    if (hook == null) {
      return original;
    }
    // An evaluator whose main method was not found must not count as patched.
    isApplied |= !hook.equals(ALL_METRICS);
    return name.equals("<init>")
        ? endingWith(hook, original)
        : offering(hook, descriptor, original);
  }

  private MethodVisitor endingWith(String hook, MethodVisitor original) {
    return new MethodVisitor(api, original) {
      @Override
      public void visitInsn(int opcode) {
        if (opcode == Opcodes.RETURN) {
          call(this, hook, new Type[0], "V");
        }
        super.visitInsn(opcode);
      }
    };
  }

  /** The method begins by offering its call to the hook, and goes on if that returns null. */
  private MethodVisitor offering(String hook, String descriptor, MethodVisitor original) {
    boolean isMetric = descriptor.endsWith(")D");
    String result = isMetric ? DOUBLE : Type.getReturnType(descriptor).getInternalName();
    return new MethodVisitor(api, original) {
      @Override
      public void visitCode() {
        super.visitCode();
        Label declined = new Label();
        call(this, hook, Type.getArgumentTypes(descriptor), "L" + OBJECT + ";");
        visitInsn(Opcodes.DUP);
        visitJumpInsn(Opcodes.IFNULL, declined);
        visitTypeInsn(Opcodes.CHECKCAST, result);
        if (isMetric) {
          visitMethodInsn(Opcodes.INVOKEVIRTUAL, DOUBLE, "doubleValue", "()D", false);
        }
        visitInsn(isMetric ? Opcodes.DRETURN : Opcodes.ARETURN);
        visitLabel(declined);
        visitFrame(Opcodes.F_SAME1, 0, null, 1, new Object[] {OBJECT});
        visitInsn(Opcodes.POP);
      }
    };
  }

  /** Passes the receiver and the arguments, as objects. */
  private void call(MethodVisitor code, String hook, Type[] arguments, String result) {
    code.visitVarInsn(Opcodes.ALOAD, 0);
    int slot = 1;
    for (Type argument : arguments) {
      code.visitVarInsn(argument.getOpcode(Opcodes.ILOAD), slot);
      slot += argument.getSize();
      String box = BOXES.get(argument);
      if (box != null) {
        code.visitMethodInsn(
            Opcodes.INVOKESTATIC, box, "valueOf", "(" + argument + ")L" + box + ";", false);
      }
    }
    code.visitMethodInsn(
        Opcodes.INVOKESTATIC,
        owner,
        hook,
        "(" + ("L" + OBJECT + ";").repeat(1 + arguments.length) + ")" + result,
        false);
  }
}
